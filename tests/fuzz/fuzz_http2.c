/* SPDX-License-Identifier: MIT */
/*
 * An inspected HTTP/2 connection to a host with a secret, as blocks with a length before each. A
 * byte before that says who sends the block, and whether the supervisor then answers. The value
 * never reaches the client, and the server gets only requests that were allowed, for its own name.
 */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <string.h>

#include "inspector/http2.h"
#include "inspector/request.h"
#include "inspector/vault.h"
#include "tests/fuzz/fuzz.h"

#define HOST "a.example"
#define VALUE "real-value+1"

enum {
    FROM_SERVER = 1 << 0,
    IS_ANSWERED = 1 << 1,
};

static VEC(struct inspector_message) verdicts;
static size_t allowed;
static bool client_knows_value;

void __wrap_supervisor_send(const struct inspector_message *message)
{
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++)
        require(!message->texts[i] || fuzz_is_printable(message->texts[i]));
    require(message->id != inspector_connection_of(message->id));
    if (message->type != INSPECTOR_REQUEST)
        return;
    bool passes = !message->flags && !string_equal(message->texts[0], "PUT");
    allowed += passes;
    vec_push(&verdicts, (struct inspector_message){.id = message->id,
                                                   .status = passes ? 0 : 403,
                                                   .secrets = message->secrets,
                                                   .guarded = 3,
                                                   .texts = {"no"}});
}

static bool holds_value(const void *bytes, size_t length)
{
    return length > 0 && memmem(bytes, length, VALUE, strlen(VALUE)) != NULL;
}

static void check_field(const nghttp2_nv *field, bool to_server)
{
    struct http_span name = {(const char *)field->name, field->namelen};
    struct http_span value = {(const char *)field->value, field->valuelen};

    if (!to_server) {
        require(client_knows_value || !holds_value(value.at, value.length));
    } else if (http_span_is(name, ":method")) {
        require(allowed-- > 0 && !(http_span_skip(&value, "PUT") && value.length == 0));
    } else if (http_span_is(name, ":authority")) {
        require(strncasecmp(value.at, HOST, strlen(HOST)) == 0);
    } else {
        require(!http_span_is(name, "host"));
    }
}

static void check_fields(nghttp2_hd_inflater *inflater, struct reader block, bool is_last,
                         bool to_server)
{
    for (int flags = NGHTTP2_HD_INFLATE_EMIT; flags & NGHTTP2_HD_INFLATE_EMIT;) {
        nghttp2_nv field;

        flags = 0;
        ssize_t used =
            nghttp2_hd_inflate_hd2(inflater, &field, &flags, block.at, block.left, is_last);
        require(used >= 0);
        reader_take(&block, (size_t)used);
        if (flags & NGHTTP2_HD_INFLATE_EMIT)
            check_field(&field, to_server);
    }
    if (is_last)
        nghttp2_hd_inflate_end_headers(inflater);
}

static void check_frames(const struct text *sent, bool to_server)
{
    struct reader rest = reader_over(text_string(sent), sent->length);
    autotext struct text first_body = {0};
    nghttp2_hd_inflater *inflater;

    require(nghttp2_hd_inflate_new(&inflater) == 0);
    reader_take(&rest, to_server ? NGHTTP2_CLIENT_MAGIC_LEN : 0);
    while (rest.left > 0) {
        uint32_t length = reader_number(&rest, 3);
        uint32_t type = reader_number(&rest, 1);
        uint32_t flags = reader_number(&rest, 1);
        uint32_t stream = reader_number(&rest, 4);
        const uint8_t *payload = reader_take(&rest, length);

        require(!rest.failed);
        if (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION)
            check_fields(inflater, reader_over(payload, length), flags & NGHTTP2_FLAG_END_HEADERS,
                         to_server);
        else if (type == NGHTTP2_DATA && stream == 1)
            text_add_bytes(&first_body, (const char *)payload, length);
    }
    require(to_server || client_knows_value || !holds_value(first_body.data, first_body.length));
    nghttp2_hd_inflate_del(inflater);
}

static void run(struct http1 *carrier, struct http2 *http2, struct text sent[2])
{
    struct stream *sides[] = {&carrier->client, &carrier->server};

    for (bool moved = true; moved && !carrier->closing;) {
        moved = http2_advance(http2);
        for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
            struct http_span bytes = buffer_span(&sides[i]->out);

            text_add_bytes(&sent[i], bytes.at, bytes.length);
            buffer_drop(&sides[i]->out, bytes.length);
        }
    }
}

static void answer(struct http2 *http2)
{
    vec_each (verdict, &verdicts) {
        struct http1 *request = http2_find(http2, verdict->id);

        require(request && request->request == REQUEST_AWAITING_VERDICT);
        request_apply_verdict(request, verdict);
    }
    release_memory(&verdicts.items);
    verdicts.count = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    struct http1 carrier = {.origin = {.name = HOST, .port = 443}};
    struct text sent[2] = {0};

    allowed = 0;
    client_knows_value = false;
    vault_set(0, "PLACEHOLDER0", VALUE);
    vault_set(1, "PLACEHOLDER1", size % 2 ? "short" : "");
    stream_open_in_memory(&carrier.client);
    stream_open_in_memory(&carrier.server);
    struct http2 *http2 = http2_open(&carrier);
    buffer_add_string(&carrier.client.in, NGHTTP2_CLIENT_MAGIC);
    while (input.left > 0 && !input.failed) {
        uint32_t how = reader_number(&input, 1);
        struct reader block = reader_block(&input, 1);

        /* A refusal quotes the client. */
        client_knows_value |= !(how & FROM_SERVER) && holds_value(block.at, block.left);
        if (block.left > 0)
            buffer_add(how & FROM_SERVER ? &carrier.server.in : &carrier.client.in,
                       (struct http_span){(const char *)block.at, block.left});
        run(&carrier, http2, sent);
        if (how & IS_ANSWERED)
            answer(http2);
        run(&carrier, http2, sent);
    }
    carrier.client.ended = carrier.server.ended = true;
    run(&carrier, http2, sent);
    answer(http2);
    run(&carrier, http2, sent);
    require(carrier.closing && http2_is_idle(http2));
    for (size_t i = 0; i < ARRAY_LEN(sent); i++) {
        check_frames(&sent[i], i == FROM_SERVER);
        text_free(&sent[i]);
    }
    http2_free(http2);
    http1_free(&carrier);
    vault_wipe();
    return 0;
}
