/* SPDX-License-Identifier: MIT */
#include "gateway/filters.h"

_Static_assert((int)RELAY_BUFFER_SIZE == (int)HTTP_HEAD_LIMIT, "the relay must hold one head");

static enum http_check_side side_of(const struct half_relay *half)
{
    return half->outbound ? HTTP_CHECK_REQUESTS : HTTP_CHECK_RESPONSES;
}

static size_t http_vet(const struct half_relay *half, char *bytes, size_t *length)
{
    return http_check_vet(half->parser, side_of(half), bytes, length, half->ended);
}

static enum relay_hold http_hold(const struct half_relay *half)
{
    const struct http_check *check = half->parser;

    return half->outbound && check->waiting ? RELAY_HOLDS_BYTES : RELAY_HOLDS_NOTHING;
}

static uint64_t http_unread_ahead(const struct half_relay *half)
{
    return http_check_unread_ahead(half->parser, side_of(half));
}

static void http_skip(const struct half_relay *half, uint64_t count)
{
    http_check_skip(half->parser, side_of(half), count);
}

static void http_discarded(const struct half_relay *half)
{
    if (!half->outbound)
        http_check_lose_track(half->parser);
}

static struct relay_refusal http_refusal(const struct half_relay *half)
{
    const struct http_check *check = half->parser;

    if (check->verdict == HTTP_CHECK_PASSING)
        return (struct relay_refusal){.refused = false};
    return (struct relay_refusal){true, http_check_explanation(check), http_check_needs_end(check)};
}

void filters_check_http(struct relay *relay, struct http_check *check)
{
    static const struct relay_filter filter = {http_vet,  http_hold,      http_unread_ahead,
                                               http_skip, http_discarded, http_refusal};

    relay->out.filter = relay->in.filter = &filter;
    relay->out.parser = relay->in.parser = check;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is that of every filter */
static size_t names_vet(const struct half_relay *half, char *bytes, size_t *length)
{
    return name_finder_vet(half->parser, bytes, *length, half->ended) ? *length : 0;
}

static enum relay_hold names_hold(const struct half_relay *half)
{
    const struct name_finder *finder = half->parser;

    return finder->waiting ? RELAY_HOLDS_BYTES_AND_END : RELAY_HOLDS_NOTHING;
}

static uint64_t names_unread_ahead(const struct half_relay *half)
{
    const struct name_finder *finder = half->parser;

    return finder->stage == NAME_FINDER_OFF && !finder->waiting ? UINT64_MAX : 0;
}

void filters_find_names(struct relay *relay, struct name_finder *finder)
{
    static const struct relay_filter filter = {
        .vet = names_vet, .hold = names_hold, .unread_ahead = names_unread_ahead};

    relay->out.filter = &filter;
    relay->out.parser = finder;
}
