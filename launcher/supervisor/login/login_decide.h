/* SPDX-License-Identifier: MIT */
/* Decides which way a login is copied. The function is pure. */
#pragma once

#include "proto/login_proto.h"

struct login_facts {
    struct login_verdict verdict;
    bool starting;     /* the command has not started */
    bool shared;       /* the two sides have agreed on some contents before */
    bool real_missing; /* the real file does not exist */
    bool real_is_empty;
    bool real_changed; /* since the two sides agreed */
    bool boxed_changed;
    bool boxed_has_placeholder;
    bool has_key; /* the box also has a profile's secret */
};

enum login_action {
    LOGIN_KEEP, /* both files stay as they are */
    LOGIN_COPY_IN,
    LOGIN_COPY_OUT,
    LOGIN_SIGN_OUT, /* the box's file is deleted */
};

enum login_action login_decide(const struct login_facts *facts);
