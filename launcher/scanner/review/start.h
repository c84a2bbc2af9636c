/*
 * Records what no file time can tell later: which names the host had before the box ran, which
 * folder stood where, and each repository's index and refs.
 */
#pragma once

#include "formats/base_list.h"

/* The text of REVIEW_START. The layers must be open. What cannot be read is left out. */
struct text review_start_list(const struct review *review);
/* Where that list has a fact about a git folder, such as "index". No file has such a path. */
char *review_start_key(const char *git, const char *kind, const char *name);
