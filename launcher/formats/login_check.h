/* SPDX-License-Identifier: MIT */
/* Parses and compares login files, in the scanner. These functions are pure. */
#pragma once

#include "base/text.h"

enum login_check_form {
    LOGIN_CHECK_BROKEN,     /* empty, cut short or binary */
    LOGIN_CHECK_SIGNED_OUT, /* a JSON object with no text in it */
    LOGIN_CHECK_JSON,
    LOGIN_CHECK_OPAQUE, /* text of another format, of which nothing more can be told */
};

enum login_check_form login_check_form(const struct text *contents);

/*
 * Whether `next` is a login that may take the place of `current`, which is empty if there is none.
 * It must be whole, of the same format, and blank none of the tokens. One from a box must also be
 * of the same shape, and keep every refresh token's field; and only JSON can be a box's first.
 */
bool login_check_may_replace(const struct text *current, const struct text *next, bool from_box);

/* What may leave a box of its login. */
struct login_check_export {
    struct text contents;
    strings withheld; /* top-level fields that stay as they are outside */
    strings added;    /* top-level objects, each an account, that are new outside */
};

/*
 * `next`, less any change to a top-level field in which a pinned field changed. A pin is a pattern
 * for a dotted name, or for "NAME=TEXT". The caller frees the result.
 */
struct login_check_export login_check_export(const struct text *current, const struct text *next,
                                             const strings *pins);
void login_check_export_free(struct login_check_export *export);
