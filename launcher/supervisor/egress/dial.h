/* SPDX-License-Identifier: MIT */
/* Connects to the first of several addresses that answers, racing them as RFC 8305 describes. */
#pragma once

#include "base/address.h"
#include "base/loop.h"

enum {
    DIAL_MAX_ADDRESSES = 8,
};

struct dial_attempt {
    struct watch watch;
    struct dial *dial;
    struct address address;
};

/* The caller keeps it until it is done or cancelled. Zero it, and set the first group. */
struct dial {
    /* Gets a connected non-blocking socket to own, or -1 and an errno. It may free the dial. */
    void (*done)(struct dial *dial, int fd, int cause);
    /* Unless NULL, this is called before each attempt, which then waits for dial_proceed(). */
    void (*before_try)(struct dial *dial);
    bool sends_first; /* bytes follow at once, so the handshake's last packet may wait for them */

    struct address reached; /* or the last that was tried, or is about to be */

    /* The dial's own. */
    struct dial_attempt attempts[DIAL_MAX_ADDRESSES];
    struct timer timer;
    size_t count;
    size_t started;
    size_t pending;
    bool paused;
    uint16_t port;
    int cause;
};

/* `addresses` are in order of preference. Calls `done` once, perhaps before it returns. */
void dial_start(struct dial *dial, const struct address *addresses, size_t count, uint16_t port);
/* Makes the attempt that `before_try` announced. */
void dial_proceed(struct dial *dial);
/* Does nothing to a dial that is not under way. */
void dial_cancel(struct dial *dial);

/* 127.0.0.1 or ::1. */
struct address dial_loopback(int family);
/* Whether an errno says that descriptors, memory or a table of the kernel ran out. */
bool dial_is_shortage(int cause);
