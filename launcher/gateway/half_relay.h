/*
 * One direction of a relay. It reads only when all that may pass has been written, so it holds at
 * most one buffer or one pipe, and neither while idle.
 */
#pragma once

#include "gateway/pipe_pool.h"
#include "gateway/endpoint.h"
#include "formats/net/http_check.h"
#include "formats/net/name_finder.h"

/* Zero all but the first group to begin. */
struct flow {
    struct end *from;
    struct end *to;
    struct exchange *exchange; /* NULL if everything may pass */
    struct screen *screen;     /* or NULL; only without an exchange */
    enum exchange_side side;

    uint64_t delivered; /* of the bytes that `from` sent */
    uint64_t dropped;
    bool concluded;

    /* The flow's own. */
    char *bytes; /* read and not yet written; the first `cleared` may pass */
    size_t length;
    size_t cleared;
    char *storage; /* where `bytes` lie between calls */
    struct conduit *conduit;
    size_t piped;
    bool bulk;
    bool ended;
    bool discarding;
    bool shut;
};

/* Moves a fair share of what the two ends allow. */
void flow_pump(struct flow *flow);
/* Drops what is held, and from now on all that is read. */
void flow_discard(struct flow *flow);
/* Ends an empty flow with `text` in place of whatever else might come. */
void flow_conclude(struct flow *flow, const char *text);
/* Passes the end of the stream on, once. */
void flow_shut(struct flow *flow);

/* Whether bytes that may pass are waiting to be written. */
bool flow_has_output(const struct flow *flow);
/* Whether the source has ended and nothing is held. */
bool flow_is_done(const struct flow *flow);
