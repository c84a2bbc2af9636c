/* SPDX-License-Identifier: MIT */
/*
 * Spells the message that arrives on an HTTP/2 stream as HTTP/1.1, into the `in` of a stream in
 * memory. A body is always chunked, since trailers may follow it. The sender gets credit only for
 * what has been passed on, so a stream holds at most its window.
 */
#pragma once

#include "inspector/http2_link.h"

enum {
    HTTP2_FIRST_WINDOW = 256 << 10,
};

/* Zero all but the first group to begin. */
struct http2_inflow {
    struct stream *to;
    size_t limit; /* of a block of fields */

    bool has_head;        /* the final one */
    bool is_complete;     /* the sender has ended the message */
    struct buffer length; /* the value of Content-Length, which a chunked head leaves out */

    /* Private. */
    struct buffer start; /* :method or :status */
    struct buffer path;
    struct buffer authority;
    struct buffer fields;  /* of the head that is arriving, or the trailers */
    struct buffer backlog; /* content for which `to` has no room */
    bool is_chunked;       /* and the last chunk is not yet written */
    bool is_malformed;
    size_t credit; /* that the sender is owed */
    size_t passed; /* since the window last grew */
    size_t growth; /* of the window */
};

void http2_inflow_add_field(struct http2_inflow *flow, struct http_field field);
/* Ends a block of fields. `is_last`: it ends the stream. `answers_head`: the request was HEAD. */
void http2_inflow_end_fields(struct http2_inflow *flow, bool is_last, bool answers_head);
void http2_inflow_add_content(struct http2_inflow *flow, struct http_span content);
/* Makes the message one that HTTP/1.1 refuses, so that it is logged and answered like those. */
void http2_inflow_spoil(struct http2_inflow *flow);

/* Passes on what there is room for, and credits stream `id`. Returns whether anything moved. */
bool http2_inflow_advance(struct http2_inflow *flow, const struct http2_link *link, int32_t id);
/* Whether all that has arrived has been passed on. */
bool http2_inflow_is_drained(const struct http2_inflow *flow);
/*
 * The bytes that its queues and `to` have allocated. With `sheds`, it first frees the empty ones.
 */
size_t http2_inflow_weight(struct http2_inflow *flow, bool sheds);
void http2_inflow_free(struct http2_inflow *flow);
