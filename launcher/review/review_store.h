/* Pending reviews on disk. docs/review.md gives the format. They last as long as the process. */
#pragma once

#include <time.h>

#include "base/text.h"

enum {
    REVIEW_FORMAT = 2,
};

/* Each is a file in the review's folder. */
#define REVIEW_EMPTY "empty"       /* it holds no change */
#define REVIEW_APPLYING "applying" /* an `apply` has begun and not ended */
#define REVIEW_APPLIED "applied"   /* it is applied, but for the paths that this file lists */
#define REVIEW_PASSED "passed"     /* another review was applied while this one waited */

/* The kinds are letters because that is how they are stored. */
enum review_mark_kind {
    MARK_PROTECTED = 'p', /* nothing at or beneath it is applied, */
    MARK_OPEN = 'o',      /* unless a deeper mark opens it again */
    MARK_PINNED = 'f',    /* it may only be a folder */
    MARK_WATCHED = 'w',   /* a change is named when it is applied */
};

struct review_mark {
    char kind;
    char *path;
};

/* One copy-on-write folder: the workspace, or a git folder outside it. */
struct review_layer {
    char *root;
    int host; /* `root` and the box's changes to it, once review_store_open_layers() has run */
    int upper;
};

struct review {
    char *id;
    char *path;
    int folder;
    const char *fault; /* why it can only be discarded, or NULL */
    char *workspace;   /* NULL if that cannot be read */
    unsigned format;
    struct timespec started;
    VEC(struct review_layer) layers;
    VEC(struct review_mark) marks;
};

typedef VEC(struct review *) reviews;

/* Makes the empty, locked folder of a new review; or dies. review_store_save() completes it. */
struct review *review_store_create(const char *id, const char *workspace);
void review_store_save(const struct review *review);
/* The canonical folder of a layer. The caller owns it. */
char *review_store_layer_path(const struct review *review, const struct review_layer *layer);

/* Makes the folders above the relative `path`, as `mkdir -p` would, but through no symlink. */
bool review_store_make_way(int root, const char *path);

/* All that are pending, in no order, and not yet opened. */
reviews review_store_list(void);
/* Opens the review and tries to lock it. False if its box, or another command, is at work. */
bool review_store_lock(struct review *review);
void review_store_unlock(const struct review *review);
/* Dies if the review is damaged, or a folder that it applies to is gone. */
void review_store_open_layers(struct review *review);

/* Deletes a locked review. False, with errno, on failure. */
bool review_store_remove(const struct review *review);
/* Sets or clears one of the flags above. False, with errno, on failure. */
bool review_store_set(const struct review *review, const char *flag, bool on);
bool review_store_has(const struct review *review, const char *flag);
/* Deletes the empty reviews that `latest` replaces, and what a crash left half made or deleted. */
void review_store_tidy(const struct review *latest);
