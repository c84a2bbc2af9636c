/* SPDX-License-Identifier: MIT */
/*
 * Sign-ins that a box made, and that wait for the user's consent. Each is a file in the runtime
 * folder, which no box can see. Its id is drawn anew whenever it changes, so the user accepts
 * exactly what was shown.
 */
#pragma once

#include "base/report.h"
#include "base/text.h"

struct sign_in {
    const char *real; /* the login file's canonical path */
    const char *file; /* its name in the home */
    const char *workspace;
    const char *summary; /* which tokens are new */
    struct text rules;   /* as login_spec_describe() gives them */
    struct text proposal;
};

/* Returns its id, which the caller owns; or NULL, with errno. */
char *sign_in_save(const struct sign_in *sign_in);
bool sign_in_waits(const char *id);
/* False, with errno, on failure. */
bool sign_in_discard(const char *id);

/* The ids of all that wait. The caller owns the list. */
strings sign_in_list(void);
/* `sign_in` points into `bytes`, which the caller wipes. */
bool sign_in_read(const char *id, struct text *bytes, struct sign_in *sign_in, struct error *error);
/* Stores it in the real login. Call loop_init() first. */
bool sign_in_accept(const struct sign_in *sign_in, struct error *error);
