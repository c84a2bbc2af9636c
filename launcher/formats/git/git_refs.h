/* SPDX-License-Identifier: MIT */
/* git's loose refs and its packed-refs file. These functions are pure. */
#pragma once

#include "base/text.h"

enum {
    GIT_REF_MAX_NAME = 1024,
};

/* Whether a name is safe as a path: one beneath refs/ or, in a reftable, HEAD and its like. */
bool git_ref_is_name(const char *name, bool in_reftable);
/* The value in a loose ref's file, such as an object id or "ref: NAME". The caller owns it. */
char *git_ref_parse_loose(const char *file);
/* The object id with which a value starts, or NULL. The caller owns it. */
char *git_ref_object_id(const char *value);

/* Visits each ref in packed-refs. It stops and returns false if `visit` does. */
bool git_refs_parse_packed(const char *file,
                           bool (*visit)(const char *name, const char *id, void *context),
                           void *context);
/* Copies packed-refs to `out` without the refs that `drops` picks. False if it picked none. */
bool git_refs_drop_packed(const char *file, bool (*drops)(const char *name, const void *context),
                          const void *context, struct text *out);
