/* SPDX-License-Identifier: MIT */
/* A review's changes as a patch, in git's format. */
#pragma once

#include "review/review_store.h"

/*
 * Prints it on stdout, or dies. A terminal gets escaped text, and a file the exact bytes. A pipe
 * may end at either, so it gets the exact bytes unless they could steer a terminal. Returns false
 * if a file or a pipe got a patch that is not exact; `git apply` refuses such a one.
 */
bool patch_print(struct review *review);
/*
 * Prints only what `git apply` takes, and all of it but the ignored files; or dies. What is binary,
 * large, or not safe in a pipe becomes a binary patch.
 */
void patch_print_exact(struct review *review);
/* Appends the hunks between two texts that differ and hold no NUL, unescaped; or dies. */
void patch_hunks(struct text *hunks, const struct text *before, const struct text *after);
