/* SPDX-License-Identifier: MIT */
/* Asks a proxy for a tunnel, with HTTP's CONNECT or with SOCKS5. Pure: it does no I/O. */
#pragma once

#include "base/text.h"
#include "policy/proxy.h"

enum handshake_result {
    HANDSHAKE_GOES_ON,
    HANDSHAKE_DONE,      /* the next byte is the server's */
    HANDSHAKE_FORBIDDEN, /* an HTTP proxy gives no such tunnel, but may take plain requests */
    HANDSHAKE_FAILED,
};

/* Zero it, and set the first two. */
struct handshake {
    const struct proxy *proxy;
    struct destination to;

    struct text output; /* the caller sends it, and clears it */
    char *failure;      /* unless it is done, a sentence that continues "the proxy ..." */

    /* Private. */
    enum handshake_result (*read_reply)(struct handshake *handshake);
    struct text reply;
};

void handshake_begin(struct handshake *handshake);
/* Takes the proxy's next byte. Any result but the first is final. */
enum handshake_result handshake_take(struct handshake *handshake, char byte);
/* It may then begin again. */
void handshake_free(struct handshake *handshake);
/* Why the proxy answered 407. */
const char *handshake_login_fault(const struct proxy *proxy);
