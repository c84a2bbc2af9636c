/* SPDX-License-Identifier: MIT */
/*
 * Name lookups through the host's own resolver. Each has a thread for as long as it lasts, so
 * a slow one holds up nothing else.
 */
#pragma once

#include "base/address.h"

enum {
    RESOLVE_MAX_ADDRESSES = 16,
};

struct resolved {
    const char *error; /* NULL if there is at least one address, or an answer about records */
    bool shortage;     /* descriptors, memory or threads ran out */
    size_t count;
    struct address addresses[RESOLVE_MAX_ADDRESSES];
    bool own[RESOLVE_MAX_ADDRESSES]; /* it belongs to one of the host's interfaces */

    /* For records. */
    uint8_t *reply; /* a whole DNS message; NULL if there are none */
    size_t length;
    bool no_such_name;
};

/* The caller keeps it until it is done or cancelled. */
struct resolve_request {
    void (*done)(struct resolve_request *request, const struct resolved *result);
    /* The resolver's own; zero at first. */
    struct resolve_request *next;
    struct resolve_request **link;
};

/*
 * Calls `done` once, perhaps before it returns. Some places are kept for `listed` names, those
 * that the user spelled out, so that names of the box's choosing cannot take them all.
 */
void resolve_start(struct resolve_request *request, const char *name, bool listed);
/* The same, for the records of one type. */
void resolve_records(struct resolve_request *request, const char *name, uint16_t type);
/* Does nothing to a request that is not waiting. */
void resolve_cancel(struct resolve_request *request);
