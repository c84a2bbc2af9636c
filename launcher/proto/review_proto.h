/* SPDX-License-Identifier: MIT */
/*
 * The scanner's jobs for stored changes. The descriptors of the first job are folders that together
 * hold the store and every layer.
 *
 *   job                     request                              reply
 *   SCANNER_REVIEW_START    review_request, layers, marks        review_list (REVIEW_START)
 *   SCANNER_REVIEW_COMPARE  the same                             review_list (REVIEW_BASE) if the
 *                                                                store has none, then file_changes
 *   SCANNER_REVIEW_READ     a layer, and a file_change in it     review_versions
 */
#pragma once

#include "proto/file_change.h"

/* The lists in a store. formats/base_list.h has their form. */
#define REVIEW_START "start"     /* the host's names before the box ran */
#define REVIEW_BASE "base"       /* how each path that the box touched stood when it ended */
#define REVIEW_EARLIER "earlier" /* the base before --from went on; its time says when that was */
#define REVIEW_APPLIED "applied" /* the paths that `apply` withheld; all others are done */

enum {
    REVIEW_FORMAT = 2,
    REVIEW_MAX_CHANGES = 2000000,
    REVIEW_MAX_LIST_BYTES = 1 << 30,
    REVIEW_MAX_TEXT_BYTES = 8 << 20,
};

struct review_request {
    const char *store;   /* the folder that holds the lists */
    const char *staging; /* the name under which `apply` prepares files */
    unsigned format;
    struct timespec started;
    bool resumed; /* an `apply` may have left its work half done */
};

struct review_list {
    struct text bytes;
};

/* The host's and the box's text of one path, or the target of a link. */
struct review_versions {
    struct text before;
    struct text after;
    bool before_is_binary; /* or too large; the text is then empty */
    bool after_is_binary;
    bool same_bytes; /* both are binary, and equal */
};

extern const struct record_type review_request_record, review_list_record, review_versions_record;

/* Whether a time of the host's may lie after `started`. */
bool review_is_recent(struct timespec started, struct timespec time);
