/*
 * Name lookups through the host's own resolver. They run on threads that exist only while there is
 * work, so a slow one holds up nothing else.
 */
#pragma once

#include "base/address.h"

enum {
    RESOLVE_MAX_ADDRESSES = 16,
};

struct resolved {
    const char *error; /* NULL if there is at least one address */
    bool shortage;     /* descriptors, memory or threads ran out */
    size_t count;
    struct address addresses[RESOLVE_MAX_ADDRESSES];
    bool own[RESOLVE_MAX_ADDRESSES]; /* it belongs to one of the host's interfaces */
};

/* The caller keeps it until it is done or cancelled. */
struct resolve_request {
    void (*done)(struct resolve_request *request, const struct resolved *result);
    /* The resolver's own; zero at first. */
    struct resolve_request *next;
    struct resolve_request **link;
};

/*
 * Calls `done` once, perhaps before it returns. Some threads are kept for `listed` names, those
 * that the user spelled out, so that names of the box's choosing cannot take them all.
 */
void resolve_start(struct resolve_request *request, const char *name, bool listed);
/* Does nothing to a request that is not waiting. */
void resolve_cancel(struct resolve_request *request);
