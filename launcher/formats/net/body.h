/* SPDX-License-Identifier: MIT */
/* Where the body of an HTTP/1 message ends. Pure functions that keep no bytes. */
#pragma once

#include "formats/net/http.h"

enum {
    BODY_LINE_LIMIT = 8192, /* for a request's chunk size lines and trailers, each */
};

enum body_state {
    BODY_DONE,
    BODY_COUNTED,
    BODY_UNTIL_CLOSE,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_DATA,
    BODY_CHUNK_END,
    BODY_TRAILERS,
};

/* Done when zeroed. */
struct body {
    enum body_state state;
    uint64_t left; /* bytes of content, of this chunk, or that trailers may still take */
    bool is_reply; /* its lines are read as leniently as curl reads them */
};

/* These start a body from its head. False if the framing is ambiguous. */
bool body_of_request(struct body *body, const struct http_head *head);
bool body_of_response(struct body *body, const struct http_head *head, bool answers_head);

/* How many of the next bytes are content, and so need no reading. */
uint64_t body_content_ahead(const struct body *body);
/* Steps over at most that many. */
void body_skip(struct body *body, uint64_t count);

/*
 * Takes one piece off `rest`: content if body_content_ahead() is not zero, else a line of framing.
 * Takes nothing unless the result is HTTP_COMPLETE. The body must not be done.
 */
enum http_result body_take(struct body *body, struct http_span *rest);
