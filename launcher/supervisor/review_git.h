/* What a review must know about the files in a git folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/memory.h"
#include "base/table.h"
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

#define PACKED_REFS "packed-refs"

/* One side's list of the refs that have no file of their own. */
struct ref_list {
    strings names;
    struct table ids; /* by name */
    struct timespec changed;
};

/* Set the two sides of a git folder, or -1, and zero the rest. */
struct packed_refs {
    int upper;
    int host;
    bool loaded;
    struct ref_list of_box; /* empty unless the box wrote one */
    struct ref_list of_host;
};

#define autopacked __attribute__((cleanup(review_git_free_refs)))

/* Reads both lists, the first time that it is called, and returns `packed`. */
const struct packed_refs *review_git_load_refs(struct packed_refs *packed);
void review_git_free_refs(struct packed_refs *packed);
