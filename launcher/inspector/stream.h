/* SPDX-License-Identifier: MIT */
/*
 * One socket, with or without TLS, as two queues of plain bytes. Writing never fails or blocks:
 * the writer looks at stream_is_full() first, and a broken stream swallows what it is given.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/relay/endpoint.h"
#include "inspector/buffer.h"

struct stream {
    struct endpoint endpoint;
    SSL *tls;
    struct buffer in;    /* the reader drops what it has used */
    bool established;    /* the handshake is over, or there is none */
    bool ended;          /* nothing will be added to `in` */
    bool truncated;      /* it ended without an orderly close */
    unsigned long error; /* OpenSSL's, if that is what ended it */
    bool lost;           /* stream_close() dropped output that the kernel had not sent */
    bool paused;         /* the handshake waits until this is cleared */
    bool withholds_end;  /* stream_shut() leaves the socket open, for the owner to have it reset */
    size_t in_limit;     /* how far `in` is filled, if not to HTTP_HEAD_LIMIT */
    struct buffer out;   /* private, except in a stream in memory */

    /* Private. */
    struct buffer staged; /* not yet encrypted */
    uint64_t written;
    bool wants_read;   /* OpenSSL holds no whole record */
    bool socket_ended; /* the socket has ended */
    bool shutting;
    bool shut;
};

/*
 * Takes `fd` and `tls`, which may be NULL, even on failure. `stream` is zeroed, and must not move.
 */
bool stream_open(struct stream *stream, int fd, SSL *tls,
                 void (*ready)(struct watch *watch, uint32_t events));
/* Opens a stream without a socket. Its owner fills `in`, empties `out`, and sets `ended`. */
void stream_open_in_memory(struct stream *stream);
/*
 * Marks the stream ended and broken, and may be called again. If output is left over, the peer gets
 * a reset, so that it does not take truncated data for complete.
 */
void stream_close(struct stream *stream);

/*
 * stream_fill() handshakes and reads until `in` could hold a whole head. Both return whether
 * anything moved.
 */
bool stream_fill(struct stream *stream);
bool stream_flush(struct stream *stream);

void stream_write(struct stream *stream, struct http_span bytes);
/* Ends the output after what was written; with `in_order`, TLS says that it is complete. */
void stream_shut(struct stream *stream, bool in_order);
/* Whether the input ended in a reset, and TLS had not said that it was complete. */
bool stream_was_reset(const struct stream *stream);
bool stream_is_full(const struct stream *stream);
bool stream_is_flushed(const struct stream *stream);
/* Whether the kernel has no more to send either. No event tells when that comes true. */
bool stream_is_drained(const struct stream *stream);
/* How many bytes the kernel has sent. */
uint64_t stream_sent(const struct stream *stream);
/* Frees the queues that are empty. */
void stream_free_idle_buffers(struct stream *stream);
