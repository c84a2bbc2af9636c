/* SPDX-License-Identifier: MIT */
/* Has the scanner search the workspace for files. Each function dies if it fails. */
#pragma once

#include "plan/plan.h"

struct found_file {
    char *path;
    size_t pattern; /* its position among those that were given */
};

typedef VEC(struct found_file) found_files;

/* The untracked files that have one of these names, which may hold "*", or absolute paths. */
found_files file_search_untracked(const struct plan *plan, const strings *patterns);
/* Calls `hide` for each path that the policy's hide-glob lines match. */
void file_search_globs(const struct plan *plan, void (*hide)(const char *path, const char *origin));
