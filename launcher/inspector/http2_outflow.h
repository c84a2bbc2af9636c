/* SPDX-License-Identifier: MIT */
/* Reads the HTTP/1.1 message that was written to a stream in memory as HTTP/2's fields and data. */
#pragma once

#include "base/memory.h"
#include "formats/net/body.h"
#include "inspector/http2_link.h"

/* Zero all but the first group to begin. */
struct http2_outflow {
    struct stream *from;

    bool has_head; /* the final one has been taken */

    /* Private. */
    struct body body;
    struct buffer trailers;
};

/* What a head lacks, and how to send it. */
struct http2_head_facts {
    bool is_request;
    struct http_span length; /* of a chunked body; empty if it is not known */
    bool answers_head;
    bool is_secret; /* keep its fields out of the compression table, which could betray them */
};

/* The items point into `bytes`, and into the facts. */
struct http2_fields {
    VEC(nghttp2_nv) list;
    struct buffer bytes;
};

#define autofields __attribute__((cleanup(http2_fields_free)))

void http2_fields_free(struct http2_fields *fields);

/* Takes the next head, which may be an interim one. */
enum http_result http2_outflow_take_head(struct http2_outflow *flow,
                                         const struct http2_head_facts *facts,
                                         struct http2_fields *fields);
/* Takes up to `size` bytes of content, and the framing around them. -1 if that is malformed. */
ssize_t http2_outflow_take_content(struct http2_outflow *flow, uint8_t *content, size_t size);
/* Whether the whole body has been taken. */
bool http2_outflow_is_done(const struct http2_outflow *flow);
bool http2_outflow_has_trailers(const struct http2_outflow *flow);
void http2_outflow_take_trailers(struct http2_outflow *flow, struct http2_fields *fields);
void http2_outflow_free(struct http2_outflow *flow);
