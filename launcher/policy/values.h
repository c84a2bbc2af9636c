/* SPDX-License-Identifier: MIT */
/* The parsers of option values. Each is an `apply` function for the table in options.c. */
#pragma once

#include "policy/policy.h"

enum {
    MAX_PUBLISHED = 256,
};

/* These store into the field whose offset is the option's `detail`. */
value_parser values_switch; /* bool */
value_parser values_choice; /* int: the value's position in the option's `argument` */
value_parser values_file;   /* char *: an absolute path */
value_parser values_words;  /* strings */

value_parser values_rule;  /* `detail` is a rule_effect; policy_apply() passes one rule at a time */
value_parser values_path;  /* `detail` is a path_kind */
value_parser values_limit; /* `detail` is a limit_kind */
value_parser values_ceiling; /* one rule at a time, as values_rule */
value_parser values_variable;
value_parser values_unset_variables;
value_parser values_kept_fds;
value_parser values_log;
value_parser values_seccomp;
value_parser values_proxy;
value_parser values_publish;
value_parser values_keep_logs;
value_parser values_written_line;
value_parser values_preset_only; /* refuses its line, which only a preset may have */

/* Makes a path in `line` absolute. On the command line it starts at the current folder. */
char *values_expand(const struct policy *policy, const struct line *line, const char *path,
                    struct error *error);

/* A path line's path as it is written, without any "if" or "to" part. The caller owns it. */
char *values_first_path(const struct line *line);

/* Appends the words of a list that is separated by blanks, newlines or commas. */
void values_split_words(const char *list, strings *words);
/* Fills `found` with the sorted paths that match an absolute shell pattern. */
void values_find_matches(const char *pattern, strings *found);
/* Parses "[HOSTPORT:]PORT". */
bool values_parse_publication(const char *word, struct publication *wanted, struct error *error);
