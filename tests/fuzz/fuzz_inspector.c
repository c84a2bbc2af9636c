/* SPDX-License-Identifier: MIT */
/*
 * An inspected connection to a host with a secret: a byte that says how finely to cut, then what
 * the client and the server send in turns, with 0xff between. The value never reaches the client.
 */
#include <string.h>

#include "inspector/request.h"
#include "inspector/response.h"
#include "inspector/vault.h"
#include "tests/fuzz/fuzz.h"

#define VALUE "real-value+1"

static struct inspector_message verdict;

void __wrap_supervisor_send(const struct inspector_message *message)
{
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++)
        require(!message->texts[i] || fuzz_is_printable(message->texts[i]));
    if (message->type != INSPECTOR_REQUEST)
        return;
    for (size_t i = 0; i < 2; i++)
        require(message->texts[i] && *message->texts[i]);
    verdict = (struct inspector_message){.status = message->flags ? 403 : 0,
                                         .secrets = message->secrets,
                                         .guarded = 3,
                                         .flags = INSPECTOR_RULED,
                                         .texts = {"no"}};
}

static bool holds_value(const struct text *text)
{
    return memmem(text_string(text), text->length, VALUE, strlen(VALUE)) != NULL;
}

static void drain(struct stream *stream, struct text *out)
{
    struct http_span bytes = buffer_span(&stream->out);

    text_add_bytes(out, bytes.at, bytes.length);
    buffer_drop(&stream->out, bytes.length);
}

/* The streams have no sockets, so this stands in for their reading and writing. */
static bool run(struct http1 *http1, struct text *to_client)
{
    bool raw = false;

    for (bool moved = true; moved;) {
        moved = request_advance(http1);
        if (http1->request == REQUEST_AWAITING_VERDICT)
            request_apply_verdict(http1, &verdict);
        moved |= response_advance(http1);
        raw |= http1->response == RESPONSE_FRAMES;
        drain(&http1->client, to_client);
        buffer_free(&http1->server.out);
    }
    return raw;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    size_t step = reader_number(&input, 1) ?: size;
    struct http1 http1 = {.origin = {.name = "a.example", .port = 443},
                          .client = {.endpoint.watch.fd = -1, .established = true},
                          .server = {.endpoint.watch.fd = -1, .established = true}};
    struct stream *sides[] = {&http1.client, &http1.server};
    autotext struct text to_client = {0};
    autotext struct text from_client = {0};
    bool has_frames = false;

    vault_set(0, "PLACEHOLDER0", VALUE);
    vault_set(1, "PLACEHOLDER1", size % 2 ? "short" : "");
    for (int side = 0; input.left > 0;) {
        size_t count = step < input.left ? step : input.left;
        const uint8_t *turn = memchr(input.at, 0xff, count);

        count = turn ? (size_t)(turn - input.at) : count;
        const char *bytes = (const char *)reader_take(&input, count + (turn != NULL));
        if (!sides[side]->ended)
            buffer_add(&sides[side]->in, (struct http_span){bytes, count});
        if (side == 0)
            text_add_bytes(&from_client, bytes, count);
        has_frames |= run(&http1, &to_client);
        side ^= turn != NULL;
    }
    http1.server.ended = true;
    run(&http1, &to_client);
    http1.client.ended = true;
    run(&http1, &to_client);
    require(http1.closing);
    /* A server could spell anything with the headers of frames, and a refusal quotes the client. */
    require(!holds_value(&to_client) || has_frames || holds_value(&from_client));
    http1_free(&http1);
    vault_wipe();
    return 0;
}
