/* SPDX-License-Identifier: MIT */
/* Pending reviews on disk. docs/review.md gives the format. They last as long as the process. */
#pragma once

#include <time.h>

#include "host/scan.h"
#include "proto/review_proto.h"

/* Each flag is a file in the review's folder. REVIEW_APPLIED serves as one too. */
#define REVIEW_EMPTY "empty"       /* it holds no change */
#define REVIEW_APPLYING "applying" /* an `apply` has begun and not ended */
#define REVIEW_PASSED "passed"     /* another review was applied while this one waited */

struct review {
    char *id;
    char *path;
    int folder;
    const char *fault; /* why it can only be discarded, or NULL */
    char *workspace;   /* NULL if that cannot be read */
    unsigned format;
    struct timespec started;
    review_layers layers; /* the workspace, and any git folders outside it */
    mark_list marks;
    bool locked;
    const char *command; /* what finishes an interrupted apply; NULL for `agentjail apply ID` */

    /* See review_changes.h. */
    struct scan scanner;
    file_changes changes;
};

typedef VEC(struct review *) reviews;

/* Makes the empty, locked folder of a new review; or dies. review_store_save() completes it. */
struct review *review_store_create(const char *id, const char *workspace);
void review_store_save(const struct review *review);
/* Adds a layer for the host's folder `root`. Its own folder is for the caller to make. */
struct review_layer *review_store_add_layer(struct review *review, const char *root);
/* The canonical folder of a layer. The caller owns it. */
char *review_store_layer_path(const struct review *review, const struct review_layer *layer);

/* Makes the folders above the relative `path`, as `mkdir -p` would, but through no symlink. */
bool review_store_make_way(int root, const char *path);

/* All that are pending, in no order, and not yet opened. */
reviews review_store_list(void);
/* Opens the review and tries to lock it. False if its box, or another command, is at work. */
bool review_store_lock(struct review *review);
void review_store_unlock(struct review *review);
/* Dies if the review is damaged, or a folder that it applies to is gone. */
void review_store_open_layers(struct review *review);

/* The name under which `apply` prepares files. The caller owns it. */
char *review_store_staging_name(const struct review *review);

/* Deletes a locked review. False, with errno, on failure. */
bool review_store_remove(const struct review *review);
/* Sets or clears one of the flags above. False, with errno, on failure. */
bool review_store_set(const struct review *review, const char *flag, bool on);
bool review_store_has(const struct review *review, const char *flag);
/* Deletes the empty reviews that `latest` replaces, and what a crash left half made or deleted. */
void review_store_tidy(const struct review *latest);
