/* SPDX-License-Identifier: MIT */
/*
 * What a policy says about tokens in files: their shapes, their hosts, and which files to search.
 */
#pragma once

#include "policy/values.h"

enum dotenv_mode {
    DOTENV_SHOW,
    DOTENV_MASK,
    DOTENV_HIDE,
};

enum token_use {
    TOKEN_SENT,  /* in a header, so it can be brokered */
    TOKEN_SIGNS, /* the client needs the value itself */
    TOKEN_STAYS_REAL,
};

struct token_shape {
    char *text; /* a prefix, or a variable's name */
    bool is_name;
    bool from_secret; /* it is the variable of a `secret` line */
    unsigned least;   /* characters after the prefix, or in the value */
    enum token_use use;
    bool is_vouched_for; /* the user named the variable, and so accepts what a file has there */
    char *hosts;         /* separated by commas; it may be empty */
};

typedef VEC(struct token_shape) token_shapes;

/* For the table of options. These only check a line, which stays in the policy's `lines`. */
value_parser token_shape_check;
value_parser token_shape_check_dotenv;
value_parser token_shape_check_glob;
value_parser token_shape_check_file;

enum dotenv_mode token_shape_dotenv(const struct policy *policy);
/* Those of `secret` lines come first. The list lasts as long as the process. */
const token_shapes *token_shape_list(const struct policy *policy);
