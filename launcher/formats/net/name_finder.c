/* SPDX-License-Identifier: MIT */
/*
 * Unlike formats/net/http.h, this reads HTTP as loosely as any server might. It follows no framing,
 * so no disagreement about the length of a body can hide a request: whatever line looks like a
 * request line counts as one.
 */
#include "formats/net/name_finder.h"

#include <ctype.h>
#include <string.h>

#include "formats/net/sni.h"

#define TLS_HANDSHAKE "\x16\x03"

static void report_unreadable(struct name_finder *finder)
{
    finder->name[0] = '\0';
    finder->port = 0;
    finder->waiting = true;
}

static void report_name(struct name_finder *finder, const char *name, uint16_t port)
{
    struct address address;
    bool is_origin =
        string_equal(name, origin_host(&finder->origin)) ||
        (address_parse(name, &address) && address_equal(address, finder->origin.address));

    finder->named_origin |= is_origin;
    if ((is_origin && (port == 0 || port == finder->origin.port)) ||
        (string_equal(name, finder->name) && port == finder->port))
        return;
    string_copy(finder->name, sizeof(finder->name), name);
    finder->port = port;
    finder->waiting = true;
}

static void report_authority(struct name_finder *finder, struct http_span rest, uint64_t port)
{
    const char *at = memrchr(rest.at, '@', rest.length);
    char name[HOSTNAME_SIZE] = "";
    struct address address;
    bool valid;

    if (at)
        rest = (struct http_span){at + 1, rest.length - (size_t)(at + 1 - rest.at)};
    if (http_span_skip(&rest, "[")) {
        struct http_span host = http_span_until(&rest, "]");

        memcpy(name, host.at, host.length < sizeof(name) ? host.length : 0);
        valid = http_span_skip(&rest, "]") && address_parse(name, &address);
        if (valid)
            string_copy(name, sizeof(name), address_format(address).text);
    } else {
        struct http_span host = http_span_until(&rest, ":");

        valid = hostname_normalize(host.at, host.length, name);
    }
    http_span_skip(&rest, ":");
    if (valid && (rest.length == 0 || (http_span_number(rest, 10, &port) && port <= UINT16_MAX)))
        report_name(finder, name, (uint16_t)port);
    else
        report_unreadable(finder);
}

static struct http_span take_last_word(struct http_span *line)
{
    size_t end = line->length;

    while (end > 0 && isspace((unsigned char)line->at[end - 1]))
        end--;
    for (line->length = end; line->length > 0; line->length--)
        if (isspace((unsigned char)line->at[line->length - 1]))
            break;
    return (struct http_span){line->at + line->length, end - line->length};
}

static struct http_span tail(struct http_span span, size_t length)
{
    return span.length > length ? (struct http_span){span.at + span.length - length, length} : span;
}

/* The line is parsed from its end, because a body without a final line break may precede it. */
static bool take_request_line(struct name_finder *finder, struct http_span line)
{
    struct http_span version = take_last_word(&line);

    if (version.length <= strlen("HTTP/") ||
        !http_span_is((struct http_span){version.at, strlen("HTTP/")}, "HTTP/"))
        return false;
    struct http_span target = take_last_word(&line);
    struct http_span method = take_last_word(&line);
    struct http_span rest = target;
    struct http_span scheme = http_span_until(&rest, ":/");

    finder->tunnels = http_span_is(tail(method, strlen("CONNECT")), "CONNECT");
    /* HTTP/2 compresses its names. On other ports it is gRPC, which must keep working. */
    if ((finder->truncated && method.length == 0) ||
        (http_span_is(version, "HTTP/2.0") && finder->origin.port == 80))
        report_unreadable(finder);
    else if (http_span_skip(&rest, "://"))
        report_authority(finder, http_span_until(&rest, "/?#"),
                         http_span_is(scheme, "https") ? 443 : 80);
    else if (finder->tunnels && scheme.length > 0)
        report_authority(finder, target, 443);
    return true;
}

/* A line that starts with a blank continues the field before it. */
static void take_field(struct name_finder *finder, struct http_span line)
{
    if (line.at[0] != ' ' && line.at[0] != '\t') {
        struct http_span name = http_span_until(&line, ":");

        finder->in_host = http_span_is(take_last_word(&name), "host") && http_span_skip(&line, ":");
    }
    if (!finder->in_host && !finder->truncated)
        return;
    struct http_span value = take_last_word(&line);
    if (finder->truncated || take_last_word(&line).length > 0)
        report_unreadable(finder);
    else if (value.length > 0)
        report_authority(finder, value, 0);
}

static enum name_finder_stage idle_stage(const struct name_finder *finder)
{
    return finder->is_http ? NAME_FINDER_BODY : NAME_FINDER_OFF;
}

static void take_line(struct name_finder *finder, struct http_span line)
{
    bool in_fields = finder->stage == NAME_FINDER_FIELDS;

    if (in_fields && (line.length == 1 || http_span_is(line, "\r\n"))) {
        finder->stage = finder->tunnels ? NAME_FINDER_START : NAME_FINDER_BODY;
        return;
    }
    if (in_fields)
        take_field(finder, line);
    /* What looked like a head may have been part of a body, so a request may start anywhere. */
    if (!finder->waiting && take_request_line(finder, line)) {
        finder->is_http = true;
        finder->in_host = false;
        finder->stage = NAME_FINDER_FIELDS;
    } else if (!in_fields) {
        finder->stage = idle_stage(finder);
    }
}

/* Each of these three returns how many bytes it has used. */
static size_t scan_line(struct name_finder *finder, struct http_span bytes)
{
    const char *end = memchr(bytes.at, '\n', bytes.length);
    struct text *held = &finder->held;

    if (end)
        bytes.length = (size_t)(end + 1 - bytes.at);
    if (!end || held->length > 0)
        text_add_bytes(held, bytes.at, bytes.length);
    if (end) {
        take_line(finder, held->length > 0 ? (struct http_span){held->data, held->length} : bytes);
        text_free(held);
        finder->truncated = false;
    } else if (held->length > HTTP_HEAD_LIMIT) {
        memmove(held->data, held->data + held->length - HTTP_HEAD_LIMIT / 2, HTTP_HEAD_LIMIT / 2);
        held->length = HTTP_HEAD_LIMIT / 2;
        finder->truncated = true;
    }
    return bytes.length;
}

static size_t scan_hello(struct name_finder *finder, struct http_span bytes)
{
    struct text *held = &finder->held;
    char name[HOSTNAME_SIZE];

    text_add_bytes(held, bytes.at, bytes.length);
    enum sni_result result = sni_parse(held->data, held->length, name);
    if (result == SNI_INCOMPLETE)
        return bytes.length;
    if (result == SNI_NAMED)
        report_name(finder, name, 0);
    else if (result != SNI_NAMELESS && string_after(held->data, TLS_HANDSHAKE))
        report_unreadable(finder);
    text_free(held);
    finder->stage = idle_stage(finder);
    return 0;
}

static size_t scan_start(struct name_finder *finder, unsigned char first)
{
    if (isspace(first))
        return 1;
    finder->stage = first == TLS_HANDSHAKE[0] ? NAME_FINDER_HELLO
                    : isgraph(first)          ? NAME_FINDER_FIRST_LINE
                                              : idle_stage(finder);
    return 0;
}

bool name_finder_vet(struct name_finder *finder, const char *bytes, size_t length, bool ended)
{
    while (!finder->waiting && finder->stage != NAME_FINDER_OFF && finder->scanned < length) {
        struct http_span rest = {bytes + finder->scanned, length - finder->scanned};

        finder->scanned += finder->stage == NAME_FINDER_START
                               ? scan_start(finder, (uint8_t)rest.at[0])
                           : finder->stage == NAME_FINDER_HELLO ? scan_hello(finder, rest)
                                                                : scan_line(finder, rest);
    }
    /* Some servers take the end of the stream for the end of a line. */
    if (ended && !finder->waiting && finder->stage != NAME_FINDER_HELLO && finder->held.length > 0)
        scan_line(finder, http_span_of("\n"));
    if (!finder->waiting)
        finder->scanned = 0;
    return !finder->waiting;
}

void name_finder_free(struct name_finder *finder)
{
    text_free(&finder->held);
}
