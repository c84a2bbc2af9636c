/* SPDX-License-Identifier: MIT */
/* Reads a profile, in the format that README.md describes. Used only at build time. */
#pragma once

#include <seccomp.h>
#include <stdint.h>

#include "base/memory.h"

enum {
    PROFILE_CALLS = 1024, /* above every call's number */
    PROFILE_ARGUMENTS = 6,
};

/* Holds if all its tests do. */
struct exception {
    struct scmp_arg_cmp tests[PROFILE_ARGUMENTS];
    unsigned count;
};

struct profile_call {
    char name[32];
    bool has_action; /* if not, the profile's `otherwise` applies */
    uint32_t action;
    uint32_t exception_action;
    VEC(struct exception) exceptions;
};

struct profile {
    uint32_t architecture; /* an SCMP_ARCH_ token, which the caller sets */
    uint32_t otherwise;
    struct profile_call calls[PROFILE_CALLS]; /* by the architecture's numbers */
};

/* Adds the file's statements to `profile`, or dies naming the line at fault. */
void profile_read(struct profile *profile, const char *path);
