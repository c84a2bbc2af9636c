/* SPDX-License-Identifier: MIT */
/* A login whose tokens the profile does not name. The box gets a copy, which is kept in step. */
#pragma once

#include "plan/home.h"

struct login_copy {
    const struct policy *policy;
    struct home_copy paths;
    int home;

    /* The module's own. */
    bool started;
    bool warned;
    uint64_t agreed;
    uint64_t exported;   /* the digest of the box's file when only a part of it could leave */
    uint64_t settled;    /* the digest of both files when they last called for nothing */
    struct text history; /* login_version records */
};

/* Copies whatever has changed. False if it needs another pass, even without a further change. */
bool login_copy_sync(struct login_copy *login);
/* Whether the real file holds a login. If it cannot be checked, it reports that and says no. */
bool login_copy_is_signed_in(const struct policy *policy, const struct home_copy *paths);
/* Has the box's changes enter the real file as login_copy_sync() would, and copies nothing in. */
bool login_copy_rescue(const struct policy *policy, const struct home_copy *paths,
                       const struct text *boxed, uint64_t agreed);
