/* A tunnel through an upstream HTTP proxy. */
#pragma once

#include "base/text.h"
#include "policy/proxy.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/resolve.h"

/* The caller keeps it until it is done or cancelled. Zero it, and set `done`. */
struct tunnel {
    /* Gets a socket to own, or -1 and a message that names the proxy. It may free the tunnel. */
    void (*done)(struct tunnel *tunnel, int fd, const char *error);
    void *owner;

    /* The tunnel's own. */
    const struct proxy *proxy;
    struct destination to;
    struct resolve_request request;
    struct dial dial;
    struct watch watch;
    struct timer deadline;
    struct text head;
};

/* Calls `done` once, perhaps before it returns. */
void upstream_open(struct tunnel *tunnel, const struct proxy *proxy, struct destination to);
/* Does nothing to a tunnel that is not under way. */
void upstream_cancel(struct tunnel *tunnel);
