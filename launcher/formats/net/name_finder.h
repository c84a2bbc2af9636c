/* SPDX-License-Identifier: MIT */
/*
 * Finds the hosts that a client names on an unchecked connection: in a ClientHello, a Host header,
 * an absolute URL or a CONNECT. It does no I/O. Any protocol must work on such a connection, so no
 * bytes are buffered to wait for more. Only the bytes that complete a name are delayed, until the
 * supervisor has allowed that name.
 */
#pragma once

#include "base/text.h"
#include "formats/net/origin.h"

enum name_finder_stage {
    NAME_FINDER_START, /* of the connection, or of a tunnel in it */
    NAME_FINDER_HELLO,
    NAME_FINDER_FIRST_LINE,
    NAME_FINDER_FIELDS,
    NAME_FINDER_BODY,
    NAME_FINDER_OFF, /* it is neither TLS nor HTTP, or its hello has passed */
};

/* Zero all but `origin` to begin. The origin's own name is not asked about. */
struct name_finder {
    struct origin origin;
    enum name_finder_stage stage;
    bool waiting; /* set for each new name; the caller clears it to go on */
    /* The last normalised name or address that was found; empty if it was unreadable. */
    char name[HOSTNAME_SIZE];
    uint16_t port; /* 0 if none was given */
    bool named_origin;

    /* Private. */
    struct text held; /* a copy of the unfinished line or hello */
    size_t scanned;   /* of the bytes on offer */
    bool truncated;
    bool is_http;
    bool tunnels;
    bool in_host;
};

/*
 * Whether the client's next bytes may pass, and with `ended` the end of its stream too. If not,
 * offer the same bytes again once `waiting` is clear.
 */
bool name_finder_vet(struct name_finder *finder, const char *bytes, size_t length, bool ended);
void name_finder_free(struct name_finder *finder);
