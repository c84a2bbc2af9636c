/*
 * From a host without secrets a response passes as it came. From one with secrets, every byte is
 * searched for them. A value may straddle chunks, so chunks are taken apart and made anew; and
 * where a placeholder is not as long as its value, a body of known length is sent in chunks too.
 */
#include "inspector/response.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/reader.h"
#include "inspector/post.h"
#include "inspector/vault.h"

enum {
    FRAME_MASKED = 0x80,
    FRAME_LENGTH_16 = 126,
    FRAME_LENGTH_64 = 127,
};

#define autoswaps __attribute__((cleanup(release_list)))

static void release_list(swaps *list)
{
    free(list->items);
}

static swaps outward(const struct dialogue *dialogue)
{
    swaps list = {0};

    vault_list_outward(dialogue->guarded, &list);
    vec_each (swap, &dialogue->undo)
        vec_push(&list, *swap);
    return list;
}

static void send_lines(struct dialogue *dialogue, struct http_span lines)
{
    autoswaps swaps list = outward(dialogue);
    autobuffer struct buffer cleared = {0};

    swap_apply(&list, lines, SWAP_LAST, &cleared);
    stream_write(&dialogue->client, buffer_span(&cleared));
}

static void send_content(struct dialogue *dialogue, struct http_span content, bool last)
{
    static struct buffer cleared;
    autoswaps swaps list = outward(dialogue);
    struct buffer *held = &dialogue->held;
    unsigned flags = (last ? SWAP_LAST : 0) | (dialogue->adds_chunks ? 0 : SWAP_KEEP_LENGTH);
    char size[sizeof("ffffffffffffffff\r\n")];

    buffer_add(held, content);
    buffer_drop(held, swap_apply(&list, buffer_span(held), flags, &cleared));
    bool is_chunk = dialogue->adds_chunks && buffer_length(&cleared) > 0;
    if (is_chunk) {
        snprintf(size, sizeof(size), "%zx\r\n", buffer_length(&cleared));
        stream_write(&dialogue->client, http_span_of(size));
        buffer_add_string(&cleared, "\r\n");
    }
    stream_write(&dialogue->client, buffer_span(&cleared));
    buffer_drop(&cleared, buffer_length(&cleared));
}

static void report(const struct dialogue *dialogue, unsigned status, enum parcel_fault fault)
{
    post_send(&(struct parcel){
        .type = PARCEL_RESPONSE, .id = dialogue->id, .status = status, .fault = fault});
}

static void withhold(struct dialogue *dialogue, enum parcel_fault fault)
{
    report(dialogue, 502, fault);
    dialogue_answer(dialogue, 502, parcel_fault_text(fault));
}

static bool is_compressed(const struct http_head *head, const struct body *body)
{
    struct http_span coding;
    size_t count = http_find(head, "content-encoding", &coding);

    if (head->status == HTTP_SWITCHING)
        return http_find(head, "sec-websocket-extensions", &coding) > 0;
    return body->state != BODY_DONE && count > 0 &&
           (count > 1 || (coding.length > 0 && !http_span_is(coding, "identity")));
}

static void send_head(struct dialogue *dialogue, struct http_head *head)
{
    autoswaps swaps list = outward(dialogue);
    autobuffer struct buffer copy = {0};
    enum body_state state = dialogue->response_body.state;
    bool reframes = state == BODY_COUNTED && dialogue->takes_chunks && head->minor_version == 1 &&
                    swap_resizes(&list);

    dialogue->adds_chunks = reframes || state == BODY_CHUNK_SIZE;
    buffer_add(&copy, (struct http_span){buffer_span(&dialogue->server.in).at, head->length});
    buffer_drop(&dialogue->server.in, head->length);
    if (reframes) {
        http_parse_response(copy.data, copy.end, head);
        copy.end = http_remove(copy.data, copy.end, head, "content-length") - 2;
        buffer_add_string(&copy, "Transfer-Encoding: chunked\r\n\r\n");
    }
    send_lines(dialogue, buffer_span(&copy));
}

static void accept_head(struct dialogue *dialogue, struct http_head *head)
{
    if (head->status == HTTP_SWITCHING) {
        dialogue->request = REQUEST_RAW;
        dialogue->response = RESPONSE_FRAMES;
    } else if (head->status >= HTTP_FIRST_FINAL) {
        dialogue->response = RESPONSE_BODY;
    }
    if (dialogue->response != RESPONSE_HEAD) {
        dialogue->was_answered = true;
        report(dialogue, head->status, PARCEL_NO_FAULT);
    }
    send_head(dialogue, head);
}

static bool take_head(struct dialogue *dialogue)
{
    struct http_span bytes = buffer_span(&dialogue->server.in);
    struct body *body = &dialogue->response_body;
    struct http_head head;
    enum http_result result = http_parse_response(bytes.at, bytes.length, &head);

    if (result == HTTP_INCOMPLETE && !dialogue->server.ended)
        return false;
    /* A kept connection that closed under a request is one that clients know to try again. */
    if (bytes.length == 0 && dialogue->was_answered)
        dialogue_close(dialogue, false);
    else if (bytes.length == 0)
        withhold(dialogue, PARCEL_NO_RESPONSE);
    else if (result != HTTP_COMPLETE || !body_of_response(body, &head, dialogue->asks_head) ||
             (head.status == HTTP_SWITCHING &&
              !(dialogue->asks_websocket && http_names_websocket(&head))))
        withhold(dialogue, PARCEL_BAD_RESPONSE);
    else if (dialogue->carried_value && is_compressed(&head, body))
        withhold(dialogue, PARCEL_COMPRESSED);
    else
        accept_head(dialogue, &head);
    return true;
}

/* `before` is the body's state before `piece` was taken. */
static void send_guarded(struct dialogue *dialogue, struct http_span piece, enum body_state before)
{
    enum body_state after = dialogue->response_body.state;

    if (before == BODY_TRAILERS) {
        send_lines(dialogue, piece);
    } else if (after == BODY_TRAILERS) {
        send_content(dialogue, http_span_of(""), true);
        stream_write(&dialogue->client, http_span_of("0\r\n"));
    } else if (before != BODY_CHUNK_SIZE && before != BODY_CHUNK_END) {
        send_content(dialogue, piece, after == BODY_DONE);
        if (after == BODY_DONE && dialogue->adds_chunks)
            stream_write(&dialogue->client, http_span_of("0\r\n\r\n"));
    }
}

static void end_with_server(struct dialogue *dialogue, bool complete)
{
    if (complete && dialogue->guarded)
        send_content(dialogue, http_span_of(""), true);
    dialogue_close(dialogue, complete && !dialogue->server.cut);
}

static bool pass_piece(struct dialogue *dialogue)
{
    struct body *body = &dialogue->response_body;
    struct http_span rest = buffer_span(&dialogue->server.in);
    struct http_span piece = rest;
    enum body_state before = body->state;
    enum http_result result = body_take(body, &rest);

    if (result == HTTP_INCOMPLETE && !dialogue->server.ended)
        return false;
    if (result != HTTP_COMPLETE) {
        end_with_server(dialogue, before == BODY_UNTIL_CLOSE);
        return true;
    }
    piece.length -= rest.length;
    if (dialogue->guarded)
        send_guarded(dialogue, piece, before);
    else
        stream_write(&dialogue->client, piece);
    buffer_drop(&dialogue->server.in, piece.length);
    return true;
}

/* A frame's payload is passed as a counted body, so nothing of a whole frame is ever held back. */
static bool take_frame_header(struct dialogue *dialogue)
{
    struct http_span bytes = buffer_span(&dialogue->server.in);
    struct reader header = reader_over(bytes.at, bytes.length);
    uint32_t first = reader_number(&header, 2);
    uint64_t length = first & (FRAME_MASKED - 1);

    if (length == FRAME_LENGTH_16) {
        length = reader_number(&header, 2);
    } else if (length == FRAME_LENGTH_64) {
        length = (uint64_t)reader_number(&header, 4) << 32;
        length |= reader_number(&header, 4);
    }
    reader_take(&header, first & FRAME_MASKED ? 4 : 0);
    if (header.failed) {
        if (dialogue->server.ended)
            end_with_server(dialogue, bytes.length == 0);
        return dialogue->closing;
    }
    bytes.length -= header.left;
    stream_write(&dialogue->client, bytes);
    buffer_drop(&dialogue->server.in, bytes.length);
    dialogue->response_body = (struct body){length > 0 ? BODY_COUNTED : BODY_DONE, length};
    return true;
}

/* Between requests a server has nothing to say but goodbye. */
static bool follow_idle_server(struct dialogue *dialogue)
{
    const struct stream *server = &dialogue->server;

    if (dialogue->closing || !server->established || dialogue->request == REQUEST_JUDGING ||
        (!server->ended && buffer_length(&server->in) == 0))
        return false;
    dialogue_close(dialogue, true);
    return true;
}

static bool step(struct dialogue *dialogue)
{
    struct body *body = &dialogue->response_body;

    if (dialogue->response == RESPONSE_NONE)
        return follow_idle_server(dialogue);
    if (stream_is_full(&dialogue->client))
        return false;
    if (dialogue->response == RESPONSE_HEAD)
        return take_head(dialogue);
    if (body->state != BODY_DONE)
        return pass_piece(dialogue);
    if (dialogue->response == RESPONSE_BODY) {
        dialogue->response = RESPONSE_NONE;
        buffer_wipe(&dialogue->held);
    } else if (dialogue->guarded) {
        return take_frame_header(dialogue);
    } else {
        body->state = BODY_UNTIL_CLOSE;
    }
    return true;
}

bool response_advance(struct dialogue *dialogue)
{
    bool moved = false;

    while (step(dialogue))
        moved = true;
    return moved;
}
