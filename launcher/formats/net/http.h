/* SPDX-License-Identifier: MIT */
/*
 * The heads of HTTP/1 messages. Pure functions, whose results point into the caller's bytes.
 *
 * The grammar is strict: whatever two servers might read differently is malformed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HTTP_HEAD_LIMIT = 65536,
    HTTP_MAX_EMPTY_LINES = 16, /* before a request */
    HTTP_SWITCHING = 101,
    HTTP_FIRST_FINAL = 200,
};

enum http_result {
    HTTP_COMPLETE,
    HTTP_INCOMPLETE, /* never for HTTP_HEAD_LIMIT bytes or more */
    HTTP_MALFORMED,
};

struct http_span {
    const char *at;
    size_t length;
};

struct http_field {
    struct http_span name;
    struct http_span value; /* without the white space around it */
};

struct http_head {
    struct http_span method; /* of a request */
    struct http_span target;
    unsigned status; /* of a response */
    unsigned minor_version;
    struct http_span fields; /* whole lines, without the empty one */
    size_t length;           /* of the whole head */
};

enum http_result http_parse_request(const void *bytes, size_t length, struct http_head *head);
enum http_result http_parse_response(const void *bytes, size_t length, struct http_head *head);

/* Takes the next field off `fields`, a copy of a head's. False at the end. */
bool http_next_field(struct http_span *fields, struct http_field *field);
/* The number of fields called `name`. `value` gets the last one's value. */
size_t http_find(const struct http_head *head, const char *name, struct http_span *value);
/* Whether a field called `name` has `word` in its comma-separated list. */
bool http_lists(const struct http_head *head, const char *name, const char *word);
/* Whether the one protocol that Upgrade names is WebSocket. */
bool http_names_websocket(const struct http_head *head);
/* Whether a well-formed request could still mean one thing here and another to the server. */
bool http_is_deceptive(const struct http_head *request);
/* Cuts the fields called `name` out of `bytes`, which begin with `head`. Returns the new length. */
size_t http_remove(void *bytes, size_t length, struct http_head *head, const char *name);

/* Takes a line off `rest`. It ends in CRLF, which `line` omits, and has no control but tabs. */
enum http_result http_take_line(struct http_span *rest, struct http_span *line);
/* Likewise, but any number of CRs may end it, and any byte may occur. False if there is no LF. */
bool http_take_loose_line(struct http_span *rest, struct http_span *line);
bool http_parse_field(struct http_span line, struct http_field *field);

struct http_span http_span_of(const char *string);
/* Without the spaces and tabs around it. */
struct http_span http_span_trimmed(struct http_span span);
/* Compares without regard to case. */
bool http_span_is(struct http_span span, const char *word);
/* Takes from `rest` all that precedes the first of `stops`, or the end. */
struct http_span http_span_until(struct http_span *rest, const char *stops);
/* Takes `prefix` off `rest` if it is there, in just that case. */
bool http_span_skip(struct http_span *rest, const char *prefix);
/* Parses one or more digits, and nothing else, in base 10 or 16. The value is below 2^63. */
bool http_span_number(struct http_span span, unsigned base, uint64_t *number);
