/* What a review must know about the files in a git folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "box/git_index.h"

enum git_part {
    PART_NONE,    /* it is in no git folder */
    PART_SHOWN,   /* refs, settings, hooks and whatever is unknown */
    PART_OBJECT,  /* named after its contents */
    PART_INDEX,   /* rewritten by every `git status` */
    PART_SCRATCH, /* reflogs, messages and samples: not worth a look, nor a conflict */
    PART_LOCK,    /* left by a git that was killed */
};

/* `name` is relative to the nearest git folder; `mode` is the file's. */
enum git_part review_git_part(const char *name, mode_t mode);
/*
 * Visits the entries of the index open at `fd`, whichever hash it uses. False if it is malformed.
 */
bool review_git_read_index(int fd, git_index_visitor *visit, void *context);
