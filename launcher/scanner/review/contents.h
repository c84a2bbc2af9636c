/* Reads the files that a review compares. A sparse file costs its data, not its size. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/text.h"

/* Opens a file for reading. It follows no symlink and never waits. */
int review_read_open(int folder, const char *name);
/*
 * Moves `*at` past any hole, and reads at most `size` bytes of the data there. Returns how many, 0
 * if only a hole is left, or -1.
 */
ssize_t review_read_data(int fd, off_t *at, void *block, size_t size);
/* As file_read_exact(), for text and git's own files: one with a hole fails with EFBIG. */
bool review_read_dense(int folder, const char *name, size_t limit, struct text *out);
/* Whether two folders hold the same bytes under `name`. */
bool review_read_same(int first, int second, const char *name);
/* Whether a folder of an upper layer hides the host's folder instead of adding to it. */
bool review_read_is_opaque(int folder);

/* Digests tell the host's own edits apart. They need not stand up to an attacker. */
#define REVIEW_DIGEST_START UINT64_C(0xcbf29ce484222325)
uint64_t review_digest(uint64_t digest, const void *bytes, size_t length);
/* Of a string; 0 for NULL. */
uint64_t review_digest_string(const char *string);
/* Of a file's inode number, size and modification time; 0 for a folder, or for nothing. */
uint64_t review_digest_stamp(const struct stat *info);
/* Of a file's bytes or a link's target; failing that, its stamp. */
uint64_t review_digest_contents(int folder, const char *name, const struct stat *info);
