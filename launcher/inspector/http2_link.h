/* SPDX-License-Identifier: MIT */
/* One HTTP/2 connection, to the client or to the server. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "inspector/stream.h"

struct http2_link {
    nghttp2_session *session;
    struct stream *stream;
    uint32_t streams; /* how many of ours are open, toward a server */
    bool greeted;     /* the peer's SETTINGS have come */
    bool is_over;     /* nothing more will be received */
};
