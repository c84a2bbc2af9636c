/* What a review must know about the files in a git folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum git_part {
    PART_NONE,      /* it is in no git folder */
    PART_SHOWN,     /* settings, hooks and whatever is unknown */
    PART_REF,       /* a ref, wherever git stores it; no file is touched for this record */
    PART_REF_STORE, /* a file that must be written or deleted to store those refs */
    PART_OBJECT,    /* named after its contents */
    PART_INDEX,     /* rewritten by every `git status` */
    PART_SCRATCH,   /* reflogs, messages and samples: not worth a look, nor a conflict */
    PART_LOCK,      /* left by a git that was killed */
};

/* `name` is relative to the nearest git folder; `mode` is the file's. */
enum git_part review_git_part(const char *name, mode_t mode);
/* Whether a folder has a HEAD. `folder` may be -1. */
bool review_git_has_head(int folder);
/* Whether git keeps a repository's or a worktree's state at this path, if it has a HEAD. */
bool review_git_is_place(const char *path, size_t outer_git_length);
/*
 * A digest of what the index in `folder` stages, without the file times that it caches; 0 if that
 * cannot be told. The shared half of a split index may lie in `below`. Reviews of `format` 1 hold
 * digests that leave out most of the entries' flags.
 */
uint64_t review_git_digest_index(int folder, int below, unsigned format);
