/* SPDX-License-Identifier: MIT */
/*
 * Plain HTTP through the gateway: a byte that says how finely to cut, then requests and responses
 * in turns, with 0xff between. What passes would pass a second check unchanged.
 */
#include <string.h>

#include "formats/net/http_check.h"
#include "tests/fuzz/fuzz.h"

static const struct http_check fresh = {.origin = {.name = "a.example", .port = 80}};

static void vet(struct http_check *check, enum http_check_side side, struct text *held, bool ended,
                struct text *passed)
{
    /* A copy of just this size, so that a read past the end is seen. */
    autofree char *bytes =
        memcpy(xcalloc(held->length + !held->length, 1), text_string(held), held->length);
    size_t length = held->length;
    size_t count = http_check_vet(check, side, bytes, &length, ended);

    require(count <= length && length <= held->length);
    require(check->waiting || length - count < HTTP_HEAD_LIMIT);
    text_add_bytes(passed, bytes, count);
    text_clear(held);
    text_add_bytes(held, bytes + count, length - count);
}

static void check_again(struct text *requests)
{
    struct http_check again = fresh;
    size_t length = requests->length;
    size_t count = http_check_vet(&again, HTTP_CHECK_REQUESTS, requests->data, &length, false);

    require(again.verdict == HTTP_CHECK_PASSING && length == requests->length);
    require(count == length || again.waiting);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    size_t step = reader_number(&input, 1) ?: size;
    struct http_check check = fresh;
    struct text held[2] = {{0}};
    struct text passed[2] = {{0}};

    for (int side = 0; input.left > 0;) {
        size_t count = step < input.left ? step : input.left;
        const uint8_t *turn = memchr(input.at, 0xff, count);

        count = turn ? (size_t)(turn - input.at) : count;
        text_add_bytes(&held[side], reader_take(&input, count + (turn != NULL)), count);
        vet(&check, side, &held[side], false, &passed[side]);
        side ^= turn != NULL;
    }
    for (int side = 0; side < 2; side++)
        vet(&check, side, &held[side], true, &passed[side]);
    require(fuzz_is_printable(check.named_host));
    check_again(&passed[HTTP_CHECK_REQUESTS]);
    for (int side = 0; side < 2; side++) {
        text_free(&held[side]);
        text_free(&passed[side]);
    }
    return 0;
}
