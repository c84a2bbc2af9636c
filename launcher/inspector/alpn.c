/* SPDX-License-Identifier: MIT */
#include "inspector/alpn.h"

#include "base/reader.h"

#define HTTP2 "h2"

/* Empty at the end of the list. */
static struct http_span next_protocol(struct reader *list)
{
    struct reader item = reader_block(list, 1);

    return list->failed ? http_span_of("") : (struct http_span){(const char *)item.at, item.left};
}

static bool is_http2(struct http_span name)
{
    return http_span_skip(&name, HTTP2) && name.length == 0;
}

static bool is_http1(struct http_span name)
{
    return http_span_is(name, "http/1.1") || http_span_is(name, "http/1.0");
}

/* Empty if the list has none. */
static struct http_span find(struct reader list, bool (*is_wanted)(struct http_span name))
{
    struct http_span name;

    do
        name = next_protocol(&list);
    while (name.length > 0 && !is_wanted(name));
    return name;
}

static bool offer(struct stream *server, struct http_span http2, struct http_span http1)
{
    autobuffer struct buffer list = {0};

    buffer_add_string(&list, http2.length > 0 ? "\x02" HTTP2 : "");
    buffer_add_string(&list, http1.length > 0 ? "\x08http/1.1" : "");
    server->paused = false;
    return SSL_set_alpn_protos(server->tls, (const uint8_t *)list.data, (unsigned)list.end) == 0;
}

static int on_hello(SSL *tls, int *alert, void *unused)
{
    struct stream *server = SSL_get_app_data(tls);
    const uint8_t *bytes = NULL;
    size_t length = 0;

    (void)unused;
    SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &bytes,
                              &length);
    struct reader extension = reader_over(bytes, length);
    struct reader list = reader_block(&extension, 2);
    struct http_span http2 = find(list, is_http2);

    *alert = SSL_AD_INTERNAL_ERROR;
    if (server->paused && !server->ended && !offer(server, http2, find(list, is_http1)))
        return SSL_CLIENT_HELLO_ERROR;
    return http2.length > 0 && !server->established && !server->ended ? SSL_CLIENT_HELLO_RETRY
                                                                      : SSL_CLIENT_HELLO_SUCCESS;
}

static int choose(SSL *tls, const uint8_t **chosen, uint8_t *length, const uint8_t *bytes,
                  unsigned size, void *unused)
{
    const struct stream *server = SSL_get_app_data(tls);
    struct http_span http2 = find(reader_over(bytes, size), is_http2);
    struct http_span name = find(reader_over(bytes, size), is_http1);

    (void)unused;
    /* If the server has failed, the client is told why in any version that it knows. */
    if (server->established ? alpn_chose_http2(server) : name.length == 0)
        name = http2;
    *chosen = (const uint8_t *)name.at;
    *length = (uint8_t)name.length;
    if (name.length > 0)
        return SSL_TLSEXT_ERR_OK;
    return http2.length > 0 ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

void alpn_join(struct stream *client, struct stream *server)
{
    SSL_CTX_set_client_hello_cb(SSL_get_SSL_CTX(client->tls), on_hello, NULL);
    SSL_CTX_set_alpn_select_cb(SSL_get_SSL_CTX(client->tls), choose, NULL);
    SSL_set_app_data(client->tls, server);
    server->paused = true;
}

bool alpn_advance(struct stream *client, const struct stream *server)
{
    bool resumes = client->paused && (server->established || server->ended);

    client->paused &= !resumes;
    return resumes;
}

bool alpn_chose_http2(const struct stream *stream)
{
    const uint8_t *name = NULL;
    unsigned length = 0;

    if (stream->tls && stream->established)
        SSL_get0_alpn_selected(stream->tls, &name, &length);
    return is_http2((struct http_span){(const char *)name, length});
}
