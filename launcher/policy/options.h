/* SPDX-License-Identifier: MIT */
/* The one table of options. It drives the command line, policy files, --help and completion. */
#pragma once

#include "policy/policy.h"

/* Ends with an entry whose name is NULL. */
extern const struct option_spec options[];

/* NULL if there is no such option. */
const struct option_spec *options_find(const char *name);
/* The valid name that is nearest to `name`. */
const char *options_nearest(const char *name);

/* Splits `argv`, which starts at the first option, or dies. */
struct arguments policy_split_arguments(char **argv);
/* "key = value" for the log, without any value that could be a secret. The caller owns it. */
char *policy_line_text(const struct line *line);
