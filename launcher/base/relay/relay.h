/* SPDX-License-Identifier: MIT */
/*
 * Two sockets joined so that each peer sees what it would have seen of the other: every byte, then
 * a half-close as a half-close and a reset as a reset.
 */
#pragma once

#include "base/relay/half_relay.h"

enum relay_state {
    RELAY_OPEN,
    RELAY_DRAINING, /* finished but for unsent bytes in the kernel, which cause no event */
    RELAY_REFUSED,  /* the refusal is sent, and the client gets a moment to close first */
    RELAY_ENDED,
    RELAY_BROKEN,
};

struct relay {
    struct endpoint client;
    struct endpoint server;
    struct half_relay out;
    struct half_relay in;
    bool client_is_dead;
};

/* The caller then opens the endpoints, and may give each half a filter. `relay` must not move. */
void relay_init(struct relay *relay);
/* Moves what can be moved. Call it after every event of either end. */
enum relay_state relay_run(struct relay *relay);
/* Call it when the client has died. Only the bytes that it had already sent are still relayed. */
void relay_client_died(struct relay *relay);
/*
 * As relay_run(), and writes even without an event. The kernel gives none until a third of a send
 * buffer is free, and meanwhile it may give up on a dead client's socket.
 */
enum relay_state relay_nudge(struct relay *relay);
/* How many of the client's bytes the kernel has sent to the server. */
uint64_t relay_sent(const struct relay *relay);
/* Whether some of the client's bytes would never reach the server, if the relay ended now. */
bool relay_would_lose(const struct relay *relay);
/* Whether a forked child could carry on with it, given only its two sockets. */
bool relay_can_move(const struct relay *relay);
/* In the forked child, adds the sockets to its loop. False if they cannot be watched. */
bool relay_resume(struct relay *relay);
/* In the parent, closes this process's copies of the sockets and frees the buffers. */
void relay_leave(struct relay *relay);
/* Closes the sockets and frees what is held. It may be called again. */
void relay_close(struct relay *relay, bool reset);
