/* SPDX-License-Identifier: MIT */
#include "inspector/stream.h"

#include <openssl/err.h>
#include <sys/socket.h>

enum {
    RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
    /* Smaller pieces are gathered, so that a chunk's framing is no record of its own. */
    WORTH_A_RECORD = 2048,
    FULL = 128 * 1024,
    /* The output reaches this size only if a peer provokes TLS messages and reads none. */
    FLOODED = 8 << 20,
};

static ssize_t receive(struct stream *stream, char *bytes, size_t size)
{
    ssize_t count = stream->endpoint.readable && !stream->socket_ended
                        ? endpoint_receive(&stream->endpoint, bytes, size, 0)
                        : -1;

    stream->socket_ended |= count == 0;
    return count;
}

/* OpenSSL never learns of the socket's end, which would make it refuse to write too. */
static int bio_read(BIO *bio, char *bytes, int size)
{
    ssize_t count = receive(BIO_get_data(bio), bytes, (size_t)size);

    BIO_clear_retry_flags(bio);
    if (count > 0)
        return (int)count;
    BIO_set_retry_read(bio);
    return -1;
}

static int bio_write(BIO *bio, const char *bytes, int length)
{
    struct stream *stream = BIO_get_data(bio);

    if (buffer_length(&stream->out) > FLOODED)
        return -1;
    if (!stream->endpoint.broken && !stream->shut)
        buffer_add(&stream->out, (struct http_span){bytes, (size_t)length});
    return length;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool attach_tls(struct stream *stream)
{
    static BIO_METHOD *method;

    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"))) {
        BIO_meth_set_read(method, bio_read);
        BIO_meth_set_write(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio)
        return false;
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(stream->tls, bio, bio);
    return true;
}

bool stream_open(struct stream *stream, int fd, SSL *tls,
                 void (*ready)(struct watch *watch, uint32_t events))
{
    stream->tls = tls;
    stream->established = !tls;
    stream->endpoint.watch.ready = ready;
    return endpoint_open(&stream->endpoint, fd) && (!tls || attach_tls(stream));
}

void stream_open_in_memory(struct stream *stream)
{
    stream->endpoint.watch.fd = -1;
    stream->established = stream->shut = true;
}

void stream_close(struct stream *stream)
{
    size_t unsent = stream->endpoint.watch.fd < 0 ? 0 : endpoint_unsent(&stream->endpoint);

    if (unsent > 0) {
        stream->written -= unsent;
        stream->lost = true;
        endpoint_reset_on_close(stream->endpoint.watch.fd);
    }
    SSL_free(stream->tls);
    stream->tls = NULL;
    loop_close(&stream->endpoint.watch);
    buffer_free(&stream->in);
    buffer_free(&stream->out);
    buffer_wipe(&stream->staged);
    stream->ended = stream->endpoint.broken = true;
}

/* Records why an OpenSSL call returned `result`. */
static void note_tls_result(struct stream *stream, int result)
{
    int why = SSL_get_error(stream->tls, result);

    if (why == SSL_ERROR_WANT_READ) {
        stream->wants_read = true;
        stream->ended = stream->truncated = stream->socket_ended;
    } else if (why == SSL_ERROR_WANT_CLIENT_HELLO_CB) {
        stream->paused = true;
    } else {
        stream->ended = true;
        stream->truncated = why != SSL_ERROR_ZERO_RETURN;
        stream->shutting |= stream->truncated;
        stream->error = ERR_peek_error();
    }
    ERR_clear_error();
}

static bool read_once(struct stream *stream)
{
    size_t size = stream->tls ? RECORD_SIZE : HTTP_HEAD_LIMIT;
    char *room = buffer_room(&stream->in, size);
    ssize_t count;

    if (stream->tls) {
        stream->wants_read = false;
        count = SSL_read(stream->tls, room, (int)size);
        if (count <= 0)
            note_tls_result(stream, (int)count);
        stream->established |= count > 0 || (!stream->error && SSL_is_init_finished(stream->tls));
    } else {
        count = receive(stream, room, size);
        stream->wants_read = count < 0;
        stream->ended = stream->socket_ended;
        stream->truncated = stream->endpoint.reset;
    }
    stream->in.end += count > 0 ? (size_t)count : 0;
    return count > 0;
}

bool stream_fill(struct stream *stream)
{
    bool moved = false;

    while (!stream->ended && !stream->paused &&
           (!stream->wants_read || stream->endpoint.readable) &&
           buffer_length(&stream->in) < (stream->in_limit ?: HTTP_HEAD_LIMIT)) {
        moved = true;
        if (!read_once(stream))
            break;
    }
    return moved;
}

/* False if it must be tried again once more has been read. */
static bool encrypt(struct stream *stream, struct http_span bytes)
{
    int result = SSL_write(stream->tls, bytes.at, (int)bytes.length);

    if (result > 0)
        return true;
    bool later = SSL_get_error(stream->tls, result) == SSL_ERROR_WANT_READ && !stream->ended;
    stream->endpoint.broken |= !later;
    ERR_clear_error();
    return !later;
}

static bool encrypt_staged(struct stream *stream)
{
    if (buffer_length(&stream->staged) > 0 && !encrypt(stream, buffer_span(&stream->staged)))
        return false;
    buffer_wipe(&stream->staged);
    return true;
}

void stream_write(struct stream *stream, struct http_span bytes)
{
    if (stream->endpoint.broken || stream->shutting)
        return;
    if (!stream->tls)
        buffer_add(&stream->out, bytes);
    else if (bytes.length < WORTH_A_RECORD || !encrypt_staged(stream) || !encrypt(stream, bytes))
        buffer_add(&stream->staged, bytes);
}

bool stream_flush(struct stream *stream)
{
    struct buffer *out = &stream->out;
    bool moved = false;

    if (!stream->endpoint.broken)
        encrypt_staged(stream);
    while (buffer_length(out) > 0 && stream->endpoint.writable && !stream->endpoint.broken) {
        ssize_t count =
            send(stream->endpoint.watch.fd, buffer_span(out).at, buffer_length(out), MSG_NOSIGNAL);

        if (count > 0) {
            buffer_drop(out, (size_t)count);
            stream->written += (size_t)count;
        } else {
            endpoint_write_failed(&stream->endpoint);
        }
        moved |= count > 0 || stream->endpoint.broken;
    }
    if (stream->shutting && !stream->shut && !stream->withholds_end && !stream->endpoint.broken &&
        stream_is_flushed(stream)) {
        endpoint_shut(&stream->endpoint);
        stream->shut = true;
    }
    return moved;
}

void stream_shut(struct stream *stream, bool in_order)
{
    if (in_order && stream->tls && stream->established && !stream->shutting &&
        !stream->endpoint.broken && encrypt_staged(stream)) {
        SSL_shutdown(stream->tls);
        ERR_clear_error();
    }
    stream->shutting = true;
}

static size_t backlog(const struct stream *stream)
{
    return stream->endpoint.broken ? 0
                                   : buffer_length(&stream->out) + buffer_length(&stream->staged);
}

bool stream_was_reset(const struct stream *stream)
{
    return stream->truncated && stream->endpoint.reset;
}

bool stream_is_full(const struct stream *stream)
{
    return backlog(stream) >= FULL;
}

bool stream_is_flushed(const struct stream *stream)
{
    return backlog(stream) == 0;
}

bool stream_is_drained(const struct stream *stream)
{
    return stream_is_flushed(stream) && !endpoint_has_unsent(&stream->endpoint);
}

uint64_t stream_sent(const struct stream *stream)
{
    return stream->written - endpoint_unsent(&stream->endpoint);
}

void stream_free_idle_buffers(struct stream *stream)
{
    if (buffer_length(&stream->in) == 0)
        buffer_free(&stream->in);
    if (buffer_length(&stream->out) == 0)
        buffer_free(&stream->out);
}
