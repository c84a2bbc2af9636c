/* SPDX-License-Identifier: MIT */
/*
 * The HTTP of one inspected connection. It has a connection to the server to itself, and one
 * request in flight at a time. Within that the two directions are independent, so a server may
 * answer, or say "100 Continue", while the body is still on its way.
 */
#pragma once

#include "formats/net/body.h"
#include "formats/net/grpc.h"
#include "formats/net/origin.h"
#include "inspector/filter.h"
#include "inspector/issuance.h"
#include "inspector/redact.h"
#include "inspector/stream.h"
#include "proto/inspector_proto.h"

enum request_stage {
    REQUEST_HEAD,
    REQUEST_AWAITING_VERDICT, /* the head is still in the client's queue */
    REQUEST_GATHERING,        /* the body, for a filter */
    REQUEST_AWAITING_NOTE,
    REQUEST_BODY,
    REQUEST_SENT,
    REQUEST_RAW, /* a WebSocket */
};

enum response_stage {
    RESPONSE_NONE,
    RESPONSE_HEAD,
    RESPONSE_BODY,
    RESPONSE_FRAMES,
    RESPONSE_GATHERING, /* the body, for a filter */
    RESPONSE_AWAITING_NOTE,
};

/* Zero all but the first group to begin. */
struct http1 {
    uint64_t id;
    struct origin origin;
    struct stream client;
    struct stream server;
    struct http1 *carrier; /* the connection, if this is only a stream of HTTP/2 (exchange.h) */

    enum request_stage request;
    struct body request_body;
    unsigned empty_lines; /* since the last request */
    bool asks_head;
    bool asks_websocket;
    bool asks_grpc;
    bool takes_chunks;
    bool is_ruled;     /* the verdict had INSPECTOR_RULED */
    uint64_t inserted; /* the secrets to put into the head */

    struct filter_call call;
    struct buffer call_head; /* what `call.head` points into */

    enum response_stage response;
    struct body response_body; /* or the rest of a WebSocket frame */
    bool adds_chunks;          /* the body goes to the client in chunks of our own */
    bool keeps_length;         /* redaction leaves the length of the content as it is */
    bool is_grpc;
    struct grpc_place grpc;
    bool was_answered; /* an earlier request got a response */

    uint64_t guarded;   /* the secrets to redact from responses */
    bool carried_value; /* a request of this connection has been sent with one */
    replacements undo;  /* for this request's Basic credentials */
    struct buffer held; /* content that could be the beginning of a secret */
    struct issuance issuance;

    bool closing; /* the server gets nothing new, and the client's bytes are dropped */
};

/* The carrier, or else `http1` itself. */
struct http1 *http1_connection(struct http1 *http1);
/*
 * Whether the handshake with the server is unfinished or has failed. In TLS 1.3, a server that
 * wants a client certificate says so only after the handshake seems complete.
 */
bool http1_lacks_tls(struct http1 *http1);
/* Ends the connection after what was written to either side. */
void http1_close(struct http1 *http1, bool in_order);
/* Answers in the server's place, and closes. */
void http1_answer(struct http1 *http1, unsigned status, const char *explanation);
void http1_answer_for_filter(struct http1 *http1);
/* Moves the content that `from` holds to the filter's body, until that is past its limit. */
enum http_result http1_gather(struct http1 *http1, struct stream *from, struct body *body);
/* Whether a filter has yet to see the reply to a request that the server may have. */
bool http1_awaits_reply(const struct http1 *http1);
void http1_free(struct http1 *http1);
