/* SPDX-License-Identifier: MIT */
/* Lists what agentjail keeps in its state folder. Results last as long as the process. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/memory.h"

enum stored_kind {
    STORED_HOME,
    STORED_REVIEW,
    STORED_HELD,
    STORED_SNAPSHOTS,
    STORED_LOGS,
};

struct stored_run {
    char id[13];
    bool is_undo;
    time_t started;
};

struct stored {
    enum stored_kind kind;
    const char *workspace; /* NULL if it is not known */
    char *name;            /* a home's profile or a review's id; otherwise NULL */
    char *path;
    uint64_t bytes;
    time_t changed;              /* the newest time of anything in it */
    size_t count;                /* of logs */
    VEC(struct stored_run) runs; /* that the snapshots can undo, the newest first */
};

typedef VEC(struct stored) stored_list;

/* Everything, in the order of the workspaces. */
stored_list stored_find(void);
/* Only a workspace's kept homes. */
stored_list stored_find_homes(const char *workspace);
/* Whether a workspace has been deleted or moved. One on a disk that is not mounted has not. */
bool stored_is_orphan(const char *workspace);
/* Prunes a workspace's snapshots by their rule, or an orphan's wholly. False, with errno. */
bool stored_prune_snapshots(const char *workspace);
/* "1.5 MiB". The caller owns it. */
char *stored_size_text(uint64_t bytes);
