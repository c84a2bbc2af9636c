/* SPDX-License-Identifier: MIT */
/*
 * A connection through the user's proxy. It is a tunnel wherever the proxy gives one. If an HTTP
 * proxy forbids that, and the bytes may be plain HTTP, the proxy client sends it each request.
 */
#pragma once

#include "policy/proxy_handshake.h"
#include "policy/proxy_route.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/proxy_link.h"
#include "supervisor/egress/resolve.h"

/* The caller keeps it until it is cancelled. Zero it, and set the first group. */
struct tunnel {
    const struct proxy *proxy;
    struct destination to;
    enum gateway_check check;
    /* Gets a socket to own, or -1 and a message that names the proxy. It may free the tunnel. */
    void (*done)(struct tunnel *tunnel, int fd, const char *error);
    /* Follows that socket if `leg` was open. Only `sent` bytes left if some were `lost`. */
    void (*closed)(struct tunnel *tunnel, bool lost, uint64_t sent);
    /* The proxy has reset that `leg`. The socket stays open until it is shut, or the leg is cut. */
    void (*reset)(struct tunnel *tunnel);
    void *owner;

    struct proxy_leg leg; /* open while the proxy client carries the bytes */

    /* The tunnel's own. */
    enum {
        TUNNEL_UNUSED,
        TUNNEL_DIALLING,
        TUNNEL_AWAITING_LEG,
        TUNNEL_ASKING,
        TUNNEL_OPEN,
    } stage;
    struct resolve_request request;
    struct dial dial;
    struct watch watch;
    struct timer deadline;
    struct handshake handshake;
    bool sends_requests;
    char *refusal; /* of the tunnel, to be reported if the bytes turn out not to be HTTP */
};

/* Calls `done` once, perhaps before it returns. */
void upstream_open(struct tunnel *tunnel);
/* Frees what it holds, and ends its leg. No callback follows. It may be called again. */
void upstream_cancel(struct tunnel *tunnel);
