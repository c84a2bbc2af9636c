/* SPDX-License-Identifier: MIT */
/*
 * The proxy client's process, which starts with the first connection that needs it, and those
 * connections. If it dies they fail, and the next one starts it again.
 *
 *     gateway or inspector -- (socket pair) -- proxy client -- the user's proxy
 */
#pragma once

#include "proto/proxy_client_proto.h"

/* The caller keeps it until it has heard CLOSED, or has called proxy_link_forget(). */
struct proxy_leg {
    /* Gets READY, NEEDS_LOGIN or CLOSED, whose text is escaped before it is shown. */
    void (*heard)(struct proxy_leg *leg, const struct proxy_client_message *message);
    bool is_open;
    uint32_t id; /* private */
};

/*
 * Takes the socket to the proxy, and sends OPEN. Returns a socket in its place, or -1 with errno.
 */
int proxy_link_open(struct proxy_leg *leg, struct proxy_client_message *order, int proxy);
/* Each ends a leg, if it is open. After the second, nothing more is heard of it. */
void proxy_link_cut(const struct proxy_leg *leg);
void proxy_link_forget(struct proxy_leg *leg);

/* The box has ended: from now on the proxy client reports progress to drain.h. */
void proxy_link_drain(void);
bool proxy_link_any_open(void);
void proxy_link_cut_all(void);
/* Ends the process. A leg that is still open hears that its bytes were lost. */
void proxy_link_finish(void);
