/* SPDX-License-Identifier: MIT */
/*
 * One request of an HTTP/2 connection, and its response. Between its stream from the client and its
 * stream to the server, it is an HTTP/1.1 connection in memory. So every check is made by the same
 * code for both versions, and on the very bytes from which the frames are then built.
 */
#pragma once

#include "inspector/http1.h"
#include "inspector/http2_inflow.h"
#include "inspector/http2_outflow.h"

/* One of the two streams. It is nghttp2's user data for that stream. */
struct exchange_leg {
    struct exchange *exchange;
    struct http2_link *link;
    int32_t id; /* 0 until the stream is opened */
    struct http2_inflow inflow;
    struct http2_outflow outflow;
    unsigned queued_heads;
    bool has_sent_all;
    bool is_closed;
    bool was_reset; /* by the peer, with `error` */
    uint32_t error;
};

struct exchange {
    struct http1 http1;
    struct exchange_leg client;
    struct exchange_leg server;
    bool has_begun; /* the supervisor may have heard of it */
    size_t weight;  /* bytes, when they were last counted */
    bool is_too_heavy;
};

/* `carrier` is the connection, whose streams the two links use. */
struct exchange *exchange_open(struct http1 *carrier, struct http2_link *client,
                               struct http2_link *server, int32_t id);
/* Returns whether anything moved. */
bool exchange_advance(struct exchange *exchange);
bool exchange_is_over(const struct exchange *exchange);
/* Whether the client has sent a whole request that is still to be sent on. */
bool exchange_holds_request(const struct exchange *exchange);
/* Whether the server has said all that it will, and the client has not got it yet. */
bool exchange_holds_response(const struct exchange *exchange);
/* Whether the client waits on a request that the server has not been sent, or has refused. */
bool exchange_is_untaken(const struct exchange *exchange);
/* Resets the streams that are still open, tells the supervisor, and frees the exchange. */
void exchange_close(struct exchange *exchange);

/* These take nghttp2's news of a stream. */
void exchange_note_received(struct exchange_leg *leg, const nghttp2_frame *frame);
void exchange_note_sent(struct exchange_leg *leg, const nghttp2_frame *frame);
void exchange_note_closed(struct exchange_leg *leg, uint32_t error);
