/* SPDX-License-Identifier: MIT */
/* What a tree held at one moment, and how that is stored. docs/undo.md gives the format. Pure. */
#pragma once

#include <sys/stat.h>

#include "proto/tree_proto.h"

/* These go with enum tree_flag. */
enum snapshot_flag {
    SNAPSHOT_ROOT = 1 << 8,
    SNAPSHOT_KEPT = 1 << 9,       /* it can be made again */
    SNAPSHOT_RECENT = 1 << 10,    /* it had just changed, so another write might keep its version */
    SNAPSHOT_WITH_HELD = 1 << 11, /* on the first entry: the run also left held changes */
    SNAPSHOT_LIVE = 1 << 12,      /* it is the file that is there now; never stored */
};

struct snapshot_entry {
    char *path;
    char *target; /* of a symlink, or NULL */
    uint32_t mode;
    uint16_t flags;
    uint16_t git; /* the length of the path of the nearest git folder that holds it, or 0 */
    uint64_t size;
    /* In nanoseconds: when a file of git's was written, or a folder changed; otherwise 0. */
    uint64_t modified;
    uint64_t version;  /* file_change_version() */
    uint64_t staged;   /* as in struct tree_name */
    uint64_t contents; /* the number of the stored copy; 0 for an empty file, or for no copy */
    uint32_t checksum; /* of that copy */
};

/* Empty when zeroed. The entries are in the order of snapshot_order(). */
struct snapshot_list {
    VEC(struct snapshot_entry) entries;
    struct text stored; /* if it was parsed, the entries' strings lie here; else it owns each */
};

#define autolist __attribute__((cleanup(snapshot_list_free)))

void snapshot_list_free(struct snapshot_list *list);
/* As strcmp(), but all that a folder holds follows it directly. */
int snapshot_order(const char *first, const char *second);
/* Finds `path`. Calls that share `*cursor`, at first 0, must come in the order of their paths. */
const struct snapshot_entry *snapshot_list_next(const struct snapshot_list *list, size_t *cursor,
                                                const char *path);
/* Whether both would be stored as the same bytes. */
bool snapshot_list_equal(const struct snapshot_list *first, const struct snapshot_list *second);

void snapshot_list_format(const struct snapshot_list *list, struct text *out);
/* Fills the entries from `list->stored`. False with EBADMSG, or ENOTSUP for a later format. */
bool snapshot_list_parse(struct snapshot_list *list);
