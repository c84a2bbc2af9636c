/* SPDX-License-Identifier: MIT */
/* Finds the files that the command line in a git setting names. It reads no file. */
#pragma once

#include "formats/git/git_config.h"

/* `runs` is true for a program or an interpreter's script, and false for any other word. */
typedef void git_script_visitor(const char *path, bool runs, void *context);

/*
 * Visits each word that could be a file, as an absolute path. git runs the command in `base`.
 * This is no shell: a word that starts with a variable other than HOME, or with the output of a
 * command, is taken to start at `base`, as "$(git rev-parse --show-toplevel)/x" does.
 */
void git_script_list(const struct git_setting *setting, const char *base, git_script_visitor *visit,
                     void *context);
