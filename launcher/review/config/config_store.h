/* SPDX-License-Identifier: MIT */
/*
 * The private git configs of one workspace, which all its boxes share. For each real file:
 *
 *     copies/ID       the private copy; only this folder is mounted in a box
 *     ID.base         the real file as the copy last saw it, so the two differ by the boxes'
 * changes ID.path         where the real file is ID.held         the changes that a run has held,
 * which no later run carries ID.gitmodules   the work tree's .gitmodules before those changes
 *     ID.rules        a hash of the network rules of the runs that made them
 *     ID.rejected     the last copy that could not be read
 *
 * The real file is written first and the base last. A crash in between leaves changes on which both
 * sides agree, and those count for nothing.
 */
#pragma once

#include "host/scan.h"
#include "review/config/config_file.h"

struct config_store {
    char *path;
    int folder;
    int copies;
    int locks;            /* one file for all workspaces, since a repository may have several */
    struct scan *scanner; /* the caller's */
};

/* One real file with its copy. Empty when zeroed. */
struct config_pair {
    const struct config_store *store;
    const char *path;
    char id[17];
    struct config_file base, copy, real;
    config_changes changes;
    struct error rejection; /* why the copy is of no use, if `what` is not empty */
    bool box_runs;          /* the caller's own box may be writing the copy */
    bool locked;
    bool contended; /* the last failure came from another writer, and may pass */
};

#define autopair __attribute__((cleanup(config_pair_close)))

/* False, with errno. Without `create`, ENOENT means that the workspace has no store. */
bool config_store_open(struct config_store *store, const char *workspace, bool create);
/* The paths of the real files. The caller owns them. */
strings config_store_list(const struct config_store *store);
/* Has the scanner fill a file's entries from its bytes. */
bool config_store_parse(const struct config_store *store, struct config_file *file, bool redact,
                        struct error *error);

/* Keeps other agentjail processes out until the pair is closed, and reads the base and the copy. */
bool config_pair_open(struct config_pair *pair, const struct config_store *store, const char *path,
                      struct error *error);
void config_pair_close(struct config_pair *pair);
/* Says, until the process ends, that a box has a mount on the real file. */
void config_pair_claim(const struct config_pair *pair);
/* Whether another process has said so. */
bool config_pair_is_shared(const struct config_pair *pair);

/* These two need no scanner. Whether the copy may hold a change, and whether it may lack one. */
bool config_pair_is_edited(const struct config_pair *pair);
bool config_pair_is_stale(const struct config_pair *pair);
/* Reads the real file, parses all three, and finds the changes. A rejected copy has none. */
bool config_pair_compare(struct config_pair *pair, struct error *error);
/*
 * Writes the CONFIG_CARRIED changes into the real file, and makes the copy anew from that and the
 * other changes. A rejected copy is set aside and reported.
 */
bool config_pair_commit(struct config_pair *pair, struct error *error);

/* Reads or writes ID.`kind`. A missing note is empty. */
void config_pair_read_note(const struct config_pair *pair, const char *kind, struct text *out);
bool config_pair_write_note(const struct config_pair *pair, const char *kind,
                            const struct text *note, struct error *error);
/* Writes ID.held, from the changes that are not carried. */
bool config_pair_note_held(const struct config_pair *pair, struct error *error);
