/* The way out through an upstream HTTP proxy: which one applies, and a tunnel through it. */
#pragma once

#include "base/text.h"
#include "policy/policy.h"
#include "policy/proxy.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/resolve.h"

/* Settles the proxies, from the policy or else the caller's variables. It may be called again. */
bool upstream_prepare(const struct policy *policy, struct error *error);
/* The proxy for a destination, or NULL to go straight there. */
const struct proxy *upstream_for(struct destination to, enum gateway_check check);

/* The caller's, until `done` is called or it is cancelled. Zero it, and set `done`. */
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
/* Harmless for a tunnel that is not under way. */
void upstream_cancel(struct tunnel *tunnel);
