/*
 * One socket, with or without TLS, as two queues of plain bytes. Writing never fails or blocks:
 * the writer looks at stream_is_full() first, and a broken stream swallows what it is given.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/relay/endpoint.h"
#include "inspector/buffer.h"

struct stream {
    struct endpoint end;
    SSL *tls;
    struct buffer in;    /* the reader drops what it has used */
    bool established;    /* the handshake is over, or there is none */
    bool ended;          /* nothing will be added to `in` */
    bool cut;            /* and the peer did not say so itself */
    unsigned long error; /* OpenSSL's, if that is what ended it */

    /* The stream's own. */
    struct buffer staged; /* not yet encrypted */
    struct buffer out;
    uint64_t written;
    bool lost;
    bool starved; /* OpenSSL holds no whole record */
    bool dry;     /* the socket has ended */
    bool shutting;
    bool shut;
};

/*
 * Takes `fd` and `tls`, which may be NULL, even on failure. `stream` is zeroed, and must not move.
 */
bool stream_open(struct stream *stream, int fd, SSL *tls,
                 void (*ready)(struct watch *watch, uint32_t events));
/*
 * It may be called again. The stream then counts as ended and broken. If output is left over, the
 * peer gets a reset, so that it does not take a part for the whole.
 */
void stream_close(struct stream *stream);

/*
 * Reads, and shakes hands, until `in` could hold a whole head. These tell whether anything moved.
 */
bool stream_fill(struct stream *stream);
bool stream_flush(struct stream *stream);

void stream_write(struct stream *stream, struct http_span bytes);
/* Ends the output after what was written; with `in_order`, TLS says that it is complete. */
void stream_shut(struct stream *stream, bool in_order);
bool stream_is_full(const struct stream *stream);
bool stream_is_flushed(const struct stream *stream);
/* Whether the kernel has no more to send either. No event tells when that comes true. */
bool stream_is_drained(const struct stream *stream);
/* How many bytes the kernel has sent, and whether stream_close() dropped any. */
uint64_t stream_sent(const struct stream *stream);
bool stream_lost_output(const struct stream *stream);
/* Frees the queues that are empty. */
void stream_rest(struct stream *stream);
