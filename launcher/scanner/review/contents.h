/* SPDX-License-Identifier: MIT */
/* Reads the files of a comparison. A sparse file costs its data, not its size. */
#pragma once

#include <sys/stat.h>

#include "base/text.h"

/* As file_read_exact(), for text and git's own files: one with a hole fails with EFBIG. */
bool contents_read(int folder, const char *name, size_t limit, struct text *out);
/* Whether two folders hold the same bytes under `name`. */
bool contents_equal(int first, int second, const char *name);
/* Whether a folder of an upper layer hides the host's folder instead of adding to it. */
bool contents_is_opaque(int folder);

/* The digest of a file's bytes or of a link's target. If neither can be read, it is the stamp. */
uint64_t contents_digest(int folder, const char *name, const struct stat *info);
/* The digest of a string; 0 for NULL. */
uint64_t contents_digest_string(const char *string);
