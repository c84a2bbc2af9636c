/* SPDX-License-Identifier: MIT */
/*
 * One pattern in the syntax of .gitignore. Paths are relative to the folder that it is for. Pure.
 */
#pragma once

#include <stdbool.h>

struct git_ignore {
    char *glob; /* for git_glob() if it is anchored; otherwise for a name */
    bool anchored;
    bool negated;
    bool folders_only;
};

/* The caller frees `glob`. */
struct git_ignore git_ignore_parse(const char *pattern);
bool git_ignore_matches(const struct git_ignore *pattern, const char *path, bool is_folder);
/* False if it can match nothing beneath the folder. */
bool git_ignore_reaches_into(const struct git_ignore *pattern, const char *folder);
