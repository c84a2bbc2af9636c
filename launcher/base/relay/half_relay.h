/* SPDX-License-Identifier: MIT */
/*
 * One direction of a relay. It reads only when all that may pass has been written, so it holds at
 * most one buffer or one pipe, and neither while idle.
 */
#pragma once

#include "base/relay/endpoint.h"
#include "base/relay/pipe_pool.h"

enum {
    RELAY_BUFFER_SIZE = 65536, /* a filter must decide before it has been offered more */
};

/* What a filter keeps back until something other than more input happens. */
enum relay_hold {
    RELAY_HOLDS_NOTHING,
    RELAY_HOLDS_BYTES,
    RELAY_HOLDS_BYTES_AND_END,
};

struct relay_refusal {
    bool refused;
    const char *explanation; /* the client's last bytes, once it is their turn; or NULL */
    bool needs_end;          /* the server must see the end of its input */
};

struct half_relay;

/* Decides which bytes may pass. The relay itself never interprets them. */
struct relay_filter {
    /* Returns how many bytes may pass now. It may cut bytes out, which lowers `length`. */
    size_t (*vet)(const struct half_relay *half, char *bytes, size_t *length);
    enum relay_hold (*hold)(const struct half_relay *half);
    /* Returns how many of the next bytes may pass without being offered to vet(). */
    uint64_t (*unread_ahead)(const struct half_relay *half);

    /* These may be NULL. */
    void (*skip)(const struct half_relay *half, uint64_t count); /* some bytes passed unread */
    void (*discarded)(const struct half_relay *half);            /* no more will be offered */
    struct relay_refusal (*refusal)(const struct half_relay *half);
};

/* Zero all but the first group to begin. */
struct half_relay {
    struct endpoint *from;
    struct endpoint *to;
    bool outbound;                     /* from the client to the server */
    const struct relay_filter *filter; /* NULL if everything may pass */
    void *parser;                      /* the filter's state */

    uint64_t delivered; /* of the bytes that `from` sent */
    uint64_t dropped;
    bool concluded;

    /* Private. */
    char *bytes; /* read and not yet written; the first `cleared` may pass */
    size_t length;
    size_t cleared;
    char *storage; /* where `bytes` lie between calls */
    struct pooled_pipe *pooled_pipe;
    size_t piped;
    bool bulk;
    bool ended;
    bool discarding;
    bool shut;
};

/* Moves a fair share of what the two ends allow. */
void half_relay_pump(struct half_relay *half);
/* Drops what is held, and from now on all that is read. */
void half_relay_discard(struct half_relay *half);
/* Ends an empty half with `text` in place of whatever else might come. */
void half_relay_conclude(struct half_relay *half, const char *text);
/* Passes the end of the stream on, once. */
void half_relay_shut(struct half_relay *half);

/* Whether bytes that may pass are waiting to be written. */
bool half_relay_has_output(const struct half_relay *half);
/* What the filter is keeping back. */
enum relay_hold half_relay_hold(const struct half_relay *half);
/* Whether the source has ended and nothing is held. */
bool half_relay_is_done(const struct half_relay *half);
