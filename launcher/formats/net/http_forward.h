/* SPDX-License-Identifier: MIT */
/*
 * One plain HTTP connection, turned into requests to a proxy. It does no I/O.
 *
 * The proxy would fetch from any host, so every request gets an absolute URL that is written here,
 * and no byte passes outside a well-framed request. For the same reason no protocol is switched to.
 * A request waits until the response to the one before it is complete.
 */
#pragma once

#include "base/text.h"
#include "formats/net/body.h"
#include "formats/net/origin.h"

/* Zero all but the first group to begin. */
struct http_forward {
    struct origin origin;
    const char *credentials; /* for the proxy, in Base64; or empty */

    bool has_begun;   /* a request has passed */
    bool awaiting;    /* the newest request's response is not complete */
    bool needs_login; /* a response had the status 407 */

    /* Private. */
    struct body request;
    struct body response;
    unsigned empty_lines; /* since the last request */
    bool asks_head;
    bool asks_echo;
    bool masking;   /* the response could quote the request */
    size_t matched; /* so much of the header's name has just passed */
    size_t to_mask;
};

/*
 * Each moves what may pass from `input` to `output`. Offer the rest again when more has come or
 * `awaiting` has ended. The first returns false at a request that is malformed or for another host.
 */
bool http_forward_requests(struct http_forward *forward, struct http_span *input,
                           struct text *output);
/* `ended` says that no more will come. */
void http_forward_responses(struct http_forward *forward, struct http_span *input,
                            struct text *output, bool ended);
/* Whether a request's head has passed, and not yet all of its body. */
bool http_forward_is_in_body(const struct http_forward *forward);
