/* SPDX-License-Identifier: MIT */
/*
 * An inspected connection that speaks HTTP/2 on both sides. Each side has a session of nghttp2, and
 * no frame passes from one to the other: each request is an exchange (exchange.h).
 */
#pragma once

#include "inspector/http1.h"

struct http2;

/*
 * Takes over the streams of `carrier`, whose handshakes are over, and gives them back by closing it
 * with http1_close().
 */
struct http2 *http2_open(struct http1 *carrier);
void http2_free(struct http2 *http2);

/* Returns whether anything moved. */
bool http2_advance(struct http2 *http2);
/* The request that a message of the supervisor's is for, or NULL. */
struct http1 *http2_find(const struct http2 *http2, uint64_t id);
/* Ends every request but those that must finish, and takes no more. False if none must. */
bool http2_cut(struct http2 *http2);

bool http2_is_idle(const struct http2 *http2);
/* Whether the client has sent a whole request that the server has not got. */
bool http2_holds_requests(const struct http2 *http2);
/* As http1_awaits_reply(), for any request. */
bool http2_awaits_reply(const struct http2 *http2);
