/*
 * One direction of a relay. It reads only when all that may pass has been written, so it holds at
 * most one buffer or one pipe, and neither while idle.
 */
#pragma once

#include "formats/net/http_check.h"
#include "formats/net/name_finder.h"
#include "base/relay/endpoint.h"
#include "base/relay/pipe_pool.h"

/* Zero all but the first group to begin. */
struct half_relay {
    struct endpoint *from;
    struct endpoint *to;
    struct http_check *exchange; /* NULL if everything may pass */
    struct screen *screen;       /* or NULL; only without an exchange */
    enum http_check_side side;

    uint64_t delivered; /* of the bytes that `from` sent */
    uint64_t dropped;
    bool concluded;

    /* The flow's own. */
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
void half_relay_pump(struct half_relay *flow);
/* Drops what is held, and from now on all that is read. */
void half_relay_discard(struct half_relay *flow);
/* Ends an empty flow with `text` in place of whatever else might come. */
void half_relay_conclude(struct half_relay *flow, const char *text);
/* Passes the end of the stream on, once. */
void half_relay_shut(struct half_relay *flow);

/* Whether bytes that may pass are waiting to be written. */
bool half_relay_has_output(const struct half_relay *flow);
/* Whether the source has ended and nothing is held. */
bool half_relay_is_done(const struct half_relay *flow);
