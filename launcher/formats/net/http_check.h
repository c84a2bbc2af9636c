/* SPDX-License-Identifier: MIT */
/*
 * The check of one plain HTTP connection: which bytes may pass, in each direction. It does no I/O.
 *
 * Every request must be well framed and name the origin. Responses are followed only to learn when
 * a WebSocket was accepted and when a refusal may be explained. One that cannot be followed still
 * passes, and from then on neither happens.
 */
#pragma once

#include "formats/net/body.h"
#include "formats/net/origin.h"

enum http_check_side {
    HTTP_CHECK_REQUESTS,
    HTTP_CHECK_RESPONSES,
};

enum http_check_verdict {
    HTTP_CHECK_PASSING,
    HTTP_CHECK_NOT_HTTP,
    HTTP_CHECK_WRONG_HOST,
    HTTP_CHECK_DENIED, /* by http_check_deny() */
};

/* Zero all but `origin` to begin. */
struct http_check {
    struct origin origin;
    enum http_check_verdict verdict;
    char named_host[HOSTNAME_SIZE]; /* with HTTP_CHECK_WRONG_HOST */
    bool waiting; /* the next request cannot be judged before a response has come */

    /* Private. */
    struct body bodies[2];
    uint64_t unanswered;
    uint64_t head_requests; /* a bit for each unanswered request, the oldest lowest */
    unsigned empty_lines;   /* since the last request */
    bool upgrading;         /* the newest request asks for a WebSocket */
    bool upgraded;
    bool lost;      /* responses are no longer followed */
    bool cut_short; /* the server has the beginning of the refused request */
};

/*
 * Returns how many of a side's next bytes may pass. Offer the rest again when more has come or
 * `waiting` has ended; unless `waiting`, it is shorter than HTTP_HEAD_LIMIT. Bytes that must never
 * pass are cut out, which lowers `length`. `ended` says that no more will come.
 */
size_t http_check_vet(struct http_check *check, enum http_check_side side, char *bytes,
                      size_t *length, bool ended);

/*
 * The first returns how many of a side's next bytes may pass unread; the second counts those that
 * did.
 */
uint64_t http_check_unread_ahead(const struct http_check *check, enum http_check_side side);
void http_check_skip(struct http_check *check, enum http_check_side side, uint64_t count);

/* Refuses a connection of which nothing has reached the server. */
void http_check_deny(struct http_check *check);
/* Says that no more responses will be offered. */
void http_check_lose_track(struct http_check *check);

/* After a refusal, returns the response to send; NULL until all earlier responses have passed. */
const char *http_check_explanation(const struct http_check *check);
/* After a refusal, returns whether the server needs an end of input in order to finish. */
bool http_check_needs_end(const struct http_check *check);
