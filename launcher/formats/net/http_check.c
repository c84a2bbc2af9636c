/* SPDX-License-Identifier: MIT */
#include "formats/net/http_check.h"

#include <string.h>

enum {
    TRACKED_REQUESTS = 64, /* the bits of head_requests */
};

#define FORBIDDEN(text) \
    "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n" \
    "agentjail refused this request: " text ".\n"

/* The input of one call. The bytes before `at` have passed. */
struct offer {
    char *at;
    char *end;
};

static size_t left(const struct offer *offer)
{
    return (size_t)(offer->end - offer->at);
}

static enum http_result take_body(struct body *body, struct offer *offer)
{
    struct http_span rest = {offer->at, left(offer)};
    enum http_result result = body_take(body, &rest);

    offer->at = offer->end - rest.length;
    return result;
}

/* Clients send an empty line after a body now and then. Servers differ on it, so it is cut out. */
static void cut_empty_lines(struct http_check *check, struct offer *offer)
{
    struct http_span rest = {offer->at, left(offer)};

    while (check->empty_lines < HTTP_MAX_EMPTY_LINES && http_span_skip(&rest, "\r\n"))
        check->empty_lines++;
    if (rest.at != offer->at)
        memmove(offer->at, rest.at, rest.length);
    offer->end = offer->at + rest.length;
}

static enum http_result take_request_head(struct http_check *check, struct offer *offer)
{
    struct http_head head;
    struct body body;

    check->waiting = check->upgrading;
    if (check->waiting)
        return HTTP_INCOMPLETE;
    cut_empty_lines(check, offer);
    enum http_result result = http_parse_request(offer->at, left(offer), &head);
    if (result != HTTP_COMPLETE)
        return result;
    if (!body_of_request(&body, &head) || http_is_deceptive(&head))
        return HTTP_MALFORMED;
    if (!origin_matches(&check->origin, &head, check->named_host)) {
        check->verdict = HTTP_CHECK_WRONG_HOST;
        return HTTP_MALFORMED;
    }

    if (http_span_is(head.method, "HEAD") && !check->lost) {
        check->waiting = check->unanswered >= TRACKED_REQUESTS;
        if (check->waiting)
            return HTTP_INCOMPLETE;
        check->head_requests |= UINT64_C(1) << check->unanswered;
    }
    check->upgrading = !check->lost && body.state == BODY_DONE && http_names_websocket(&head);
    /* Any other protocol, h2c above all, could name hosts unseen. The server never hears of it. */
    if (!check->upgrading)
        offer->end = offer->at + http_remove(offer->at, left(offer), &head, "upgrade");
    check->unanswered++;
    check->empty_lines = 0;
    check->bodies[HTTP_CHECK_REQUESTS] = body;
    offer->at += head.length;
    return HTTP_COMPLETE;
}

/* `start` is where the refused request begins, or NULL if its beginning has already passed. */
static void refuse(struct http_check *check, struct offer *offer, char *start)
{
    if (check->verdict == HTTP_CHECK_PASSING)
        check->verdict = HTTP_CHECK_NOT_HTTP;
    check->cut_short = !start;
    if (start)
        offer->at = start;
    offer->end = offer->at;
}

static void vet_requests(struct http_check *check, struct offer *offer, bool ended)
{
    struct body *body = &check->bodies[HTTP_CHECK_REQUESTS];
    enum http_result result = HTTP_COMPLETE;
    char *start = NULL;
    bool in_body = false;

    while (result == HTTP_COMPLETE && left(offer) > 0) {
        in_body = body->state != BODY_DONE;
        if (!in_body)
            start = offer->at;
        result = in_body ? take_body(body, offer) : take_request_head(check, offer);
    }
    if (result == HTTP_INCOMPLETE && ended && !check->waiting && left(offer) > 0) {
        offer->end = offer->at;
        if (!in_body)
            result = HTTP_MALFORMED;
    }
    if (result != HTTP_MALFORMED)
        return;
    if (in_body && check->unanswered > 0)
        check->unanswered--;
    refuse(check, offer, start);
}

static enum http_result take_response_head(struct http_check *check, struct offer *offer)
{
    struct http_head head;
    enum http_result result = http_parse_response(offer->at, left(offer), &head);
    bool answers_upgrade = check->upgrading && check->unanswered == 1;

    if (result != HTTP_COMPLETE)
        return result;
    if (check->unanswered == 0 ||
        !body_of_response(&check->bodies[HTTP_CHECK_RESPONSES], &head, check->head_requests & 1))
        return HTTP_MALFORMED;
    if (head.status == HTTP_SWITCHING) {
        check->upgraded = answers_upgrade && http_names_websocket(&head);
        http_check_lose_track(check);
    } else if (head.status >= HTTP_FIRST_FINAL) {
        check->unanswered--;
        check->head_requests >>= 1;
        check->upgrading &= !answers_upgrade;
        check->waiting &= check->upgrading;
    }
    offer->at += head.length;
    return HTTP_COMPLETE;
}

static void vet_responses(struct http_check *check, struct offer *offer, bool ended)
{
    struct body *body = &check->bodies[HTTP_CHECK_RESPONSES];

    while (!check->lost && left(offer) > 0) {
        if (http_check_explanation(check)) {
            offer->end = offer->at;
            return;
        }
        enum http_result result =
            body->state == BODY_DONE ? take_response_head(check, offer) : take_body(body, offer);
        if (result == HTTP_INCOMPLETE && !ended)
            return;
        if (result != HTTP_COMPLETE)
            http_check_lose_track(check);
    }
    offer->at = offer->end;
    if (ended && !http_check_explanation(check))
        http_check_lose_track(check);
}

size_t http_check_vet(struct http_check *check, enum http_check_side side, char *bytes,
                      size_t *length, bool ended)
{
    struct offer offer = {bytes, bytes + *length};

    if (side == HTTP_CHECK_RESPONSES)
        vet_responses(check, &offer, ended);
    else if (check->verdict != HTTP_CHECK_PASSING)
        offer.end = offer.at;
    else if (check->upgraded)
        offer.at = offer.end;
    else
        vet_requests(check, &offer, ended);
    *length = (size_t)(offer.end - bytes);
    return (size_t)(offer.at - bytes);
}

static bool is_raw(const struct http_check *check, enum http_check_side side)
{
    return side == HTTP_CHECK_REQUESTS ? check->upgraded : check->lost;
}

uint64_t http_check_unread_ahead(const struct http_check *check, enum http_check_side side)
{
    if (side == HTTP_CHECK_REQUESTS && check->verdict != HTTP_CHECK_PASSING)
        return 0;
    return is_raw(check, side) ? UINT64_MAX : body_content_ahead(&check->bodies[side]);
}

void http_check_skip(struct http_check *check, enum http_check_side side, uint64_t count)
{
    if (!is_raw(check, side))
        body_skip(&check->bodies[side], count);
}

void http_check_deny(struct http_check *check)
{
    *check = (struct http_check){.origin = check->origin, .verdict = HTTP_CHECK_DENIED};
}

void http_check_lose_track(struct http_check *check)
{
    check->lost = true;
    check->upgrading = check->waiting = false;
}

const char *http_check_explanation(const struct http_check *check)
{
    static const char *const explanations[] = {
        [HTTP_CHECK_PASSING] = NULL,
        [HTTP_CHECK_NOT_HTTP] = FORBIDDEN("it is not plain, unambiguous HTTP/1"),
        [HTTP_CHECK_WRONG_HOST] = FORBIDDEN("its Host is not the host that was dialled"),
        [HTTP_CHECK_DENIED] = FORBIDDEN("see /run/agentjail/denied"),
    };

    if (check->lost || check->unanswered > 0 ||
        check->bodies[HTTP_CHECK_RESPONSES].state != BODY_DONE)
        return NULL;
    return explanations[check->verdict];
}

bool http_check_needs_end(const struct http_check *check)
{
    return check->verdict != HTTP_CHECK_PASSING && (check->lost || check->cut_short);
}
