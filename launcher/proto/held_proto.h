/* SPDX-License-Identifier: MIT */
/*
 * The scanner's job for held paths. SCANNER_HELD takes a held_request, and then each held_path with
 * its marks. For each it returns the held_changes and then one held_result.
 */
#pragma once

#include "proto/review_proto.h"

/* What the folder of one held path has. docs/review.md gives the format. */
#define HELD_BOX "box"   /* a folder that holds the private copy, under the path's own name */
#define HELD_BASE "base" /* each file as it was when the host and the copy last agreed */

enum {
    /* A run holds no more than this in one path. */
    HELD_MAX_ENTRIES = 20000,
    HELD_MAX_BYTES = 256 << 20,
    HELD_MAX_DEPTH = 100,
    /* A mount point in a copy has the sticky bit, and at most this many bytes. */
    HELD_STUB_BYTES = 3,
};

struct held_request {
    const char *staging; /* the name under which `apply` prepares files */
    struct timespec now; /* by the clock that stamps files */
    bool for_run;        /* the limits above apply */
};

struct held_path {
    char *path;  /* on the host */
    char *store; /* its folder in the state */
    bool folder;
    mark_list marks; /* paths in it that a box gets from the host or not at all, so not as copies */
};

struct held_change {
    char *path;
    bool follows; /* only the host changed it, so the copy is to be updated */
    bool conflict;
    bool in_the_way;
    mode_t host_mode; /* 0 for nothing */
    mode_t copy_mode;
    uint64_t host_stamp; /* as `stamp` and `changed` in struct file_change */
    uint64_t host_changed;
    uint64_t copy_stamp; /* file_change_version() */
    uint64_t digest;     /* of the copy */
};

enum held_fault {
    HELD_COMPARED,
    HELD_TOO_LARGE,
    HELD_UNREADABLE,
};

struct held_result {
    enum held_fault fault; /* with one, there are no changes and no base */
    struct text base;      /* empty if the stored one is right */
};

extern const struct record_type held_request_record, held_path_record, held_change_record,
    held_result_record;

/*
 * The two folders that are compared: for a held file, those around it. The caller owns the names.
 */
struct review_layer held_path_layer(const struct held_path *held);
bool held_path_leaves_out(const struct held_path *held, const char *path);
