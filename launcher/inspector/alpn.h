/* SPDX-License-Identifier: MIT */
/*
 * The server chooses between HTTP/2 and HTTP/1.1 from what the client offers, as it would without
 * us. So both sides speak the same version, and a stream on one is a stream on the other.
 */
#pragma once

#include "inspector/stream.h"

/* Makes each of two TLS streams wait for what it needs of the other's handshake. */
void alpn_join(struct stream *client, struct stream *server);
/* Lets the client's handshake go on once the server's is over. Returns whether it did. */
bool alpn_advance(struct stream *client, const struct stream *server);
bool alpn_chose_http2(const struct stream *stream);
