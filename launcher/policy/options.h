/* The one table of options. It drives the command line, policy files, --help and completion. */
#pragma once

#include "policy/policy.h"

enum option_flag {
    OPTION_COMMON = 1 << 0,       /* --help lists it first */
    OPTION_FOR_PROFILES = 1 << 1, /* meant for policy files, and left out of --help */
    OPTION_TIGHTENS = 1 << 2,     /* it applies even from a file that is not trusted */
    OPTION_FREE_TEXT = 1 << 3,    /* "#" inside a word is part of the value */
    OPTION_ARGUMENT_ONLY = 1 << 4,
};

struct option_spec {
    const char *name;
    const char *argument; /* NULL for a switch; "a|b" for a choice */
    const char *help;
    unsigned flags;
    /* NULL for the options that choose the layers, which are settled before any is applied. */
    bool (*apply)(struct policy *policy, const struct line *line, struct error *error);
    size_t detail; /* for `apply`: a field's offset, or a kind */
};

/* Ends with an entry whose name is NULL. */
extern const struct option_spec options[];

/* NULL if there is no such option. */
const struct option_spec *options_find(const char *name);
/* The valid name that is nearest to `name`. */
const char *options_nearest(const char *name);
