/* SPDX-License-Identifier: MIT */
#include "formats/net/http.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static void advance(struct http_span *span, size_t count)
{
    span->at += count;
    span->length -= count;
}

static bool is_one_of(char c, const char *set)
{
    while (*set && *set != c)
        set++;
    return *set != '\0';
}

struct http_span http_span_of(const char *string)
{
    return (struct http_span){string, strlen(string)};
}

bool http_span_is(struct http_span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.at, word, span.length) == 0;
}

struct http_span http_span_until(struct http_span *rest, const char *stops)
{
    struct http_span taken = {rest->at, 0};

    while (taken.length < rest->length && !is_one_of(taken.at[taken.length], stops))
        taken.length++;
    advance(rest, taken.length);
    return taken;
}

bool http_span_skip(struct http_span *rest, const char *prefix)
{
    size_t length = strlen(prefix);

    if (rest->length < length || memcmp(rest->at, prefix, length) != 0)
        return false;
    advance(rest, length);
    return true;
}

bool http_span_number(struct http_span span, unsigned base, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef";

    *number = 0;
    for (size_t i = 0; i < span.length; i++) {
        const char *found = memchr(digits, tolower((unsigned char)span.at[i]), base);

        if (!found || *number > (uint64_t)(INT64_MAX - (found - digits)) / base)
            return false;
        *number = *number * base + (uint64_t)(found - digits);
    }
    return span.length > 0;
}

struct http_span http_span_trimmed(struct http_span span)
{
    while (span.length > 0 && is_one_of(span.at[0], " \t"))
        advance(&span, 1);
    while (span.length > 0 && is_one_of(span.at[span.length - 1], " \t"))
        span.length--;
    return span;
}

static bool is_token(struct http_span span)
{
    for (size_t i = 0; i < span.length; i++)
        if (!isalnum((unsigned char)span.at[i]) && !is_one_of(span.at[i], "-_!#$%&'*+.^`|~"))
            return false;
    return span.length > 0;
}

enum http_result http_take_line(struct http_span *rest, struct http_span *line)
{
    for (size_t i = 0; i < rest->length; i++) {
        unsigned char c = (unsigned char)rest->at[i];

        if ((c >= ' ' && c != 0x7f) || c == '\t')
            continue;
        if (c != '\r')
            return HTTP_MALFORMED;
        if (i + 1 == rest->length)
            break;
        if (rest->at[i + 1] != '\n')
            return HTTP_MALFORMED;
        *line = (struct http_span){rest->at, i};
        advance(rest, i + 2);
        return HTTP_COMPLETE;
    }
    return HTTP_INCOMPLETE;
}

bool http_take_loose_line(struct http_span *rest, struct http_span *line)
{
    const char *end = memchr(rest->at, '\n', rest->length);

    if (!end)
        return false;
    *line = (struct http_span){rest->at, (size_t)(end - rest->at)};
    advance(rest, line->length + 1);
    while (line->length > 0 && line->at[line->length - 1] == '\r')
        line->length--;
    return true;
}

static bool split_field(struct http_span line, struct http_field *field)
{
    field->name = http_span_until(&line, ":");
    bool has_colon = http_span_skip(&line, ":");
    field->value = http_span_trimmed(line);
    return has_colon;
}

bool http_parse_field(struct http_span line, struct http_field *field)
{
    return split_field(line, field) && is_token(field->name);
}

static bool take_version(struct http_span *rest, struct http_head *head)
{
    head->minor_version = http_span_skip(rest, "HTTP/1.1");
    return head->minor_version == 1 || http_span_skip(rest, "HTTP/1.0");
}

static bool parse_request_line(struct http_span line, struct http_head *head)
{
    head->method = http_span_until(&line, " ");
    if (!is_token(head->method) || !http_span_skip(&line, " "))
        return false;
    head->target = http_span_until(&line, " \t");
    return head->target.length > 0 && http_span_skip(&line, " ") && take_version(&line, head) &&
           line.length == 0;
}

static bool parse_status_line(struct http_span line, struct http_head *head)
{
    uint64_t status;

    if (!take_version(&line, head) || !http_span_skip(&line, " "))
        return false;
    struct http_span digits = http_span_until(&line, " ");
    if (digits.length != 3 || !http_span_number(digits, 10, &status))
        return false;
    head->status = (unsigned)status;
    return status >= 100;
}

static enum http_result parse_head(const char *bytes, size_t length, struct http_head *head,
                                   bool (*parse_first)(struct http_span, struct http_head *))
{
    struct http_span rest = {bytes, length < HTTP_HEAD_LIMIT ? length : HTTP_HEAD_LIMIT};
    struct http_span line;
    struct http_field field;
    enum http_result result = http_take_line(&rest, &line);

    *head = (struct http_head){.fields.at = rest.at};
    if (result == HTTP_COMPLETE && !parse_first(line, head))
        return HTTP_MALFORMED;
    while (result == HTTP_COMPLETE && (result = http_take_line(&rest, &line)) == HTTP_COMPLETE) {
        if (line.length == 0) {
            head->fields.length = (size_t)(line.at - head->fields.at);
            head->length = (size_t)(rest.at - bytes);
            return HTTP_COMPLETE;
        }
        if (!http_parse_field(line, &field))
            return HTTP_MALFORMED;
    }
    return length < HTTP_HEAD_LIMIT ? result : HTTP_MALFORMED;
}

enum http_result http_parse_request(const void *bytes, size_t length, struct http_head *head)
{
    return parse_head(bytes, length, head, parse_request_line);
}

enum http_result http_parse_response(const void *bytes, size_t length, struct http_head *head)
{
    return parse_head(bytes, length, head, parse_status_line);
}

bool http_next_field(struct http_span *fields, struct http_field *field)
{
    const char *end = memchr(fields->at, '\r', fields->length);

    if (!end)
        return false;
    struct http_span line = {fields->at, (size_t)(end - fields->at)};
    advance(fields, line.length + 2);
    return split_field(line, field);
}

size_t http_find(const struct http_head *head, const char *name, struct http_span *value)
{
    struct http_field field;
    size_t count = 0;

    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        if (http_span_is(field.name, name)) {
            *value = field.value;
            count++;
        }
    }
    return count;
}

bool http_lists(const struct http_head *head, const char *name, const char *word)
{
    struct http_field field;

    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        if (!http_span_is(field.name, name))
            continue;
        do {
            if (http_span_is(http_span_trimmed(http_span_until(&field.value, ",")), word))
                return true;
        } while (http_span_skip(&field.value, ","));
    }
    return false;
}

bool http_names_websocket(const struct http_head *head)
{
    struct http_span protocol;

    return http_find(head, "upgrade", &protocol) == 1 && http_span_is(protocol, "websocket");
}

bool http_is_deceptive(const struct http_head *request)
{
    struct http_span method = request->method;

    /* A server may or may not take "head" for HEAD, and its response would be misread. */
    if (http_span_is(method, "CONNECT") ||
        (http_span_is(method, "HEAD") && !http_span_skip(&method, "HEAD")))
        return true;
    /* A proxy in front of the server drops the fields that Connection lists. */
    return http_lists(request, "connection", "host") ||
           http_lists(request, "connection", "content-length") ||
           http_lists(request, "connection", "transfer-encoding");
}

size_t http_remove(void *bytes, size_t length, struct http_head *head, const char *name)
{
    char *start = bytes;
    char *kept = start + (head->fields.at - start);
    struct http_span rest = head->fields;
    struct http_field field;

    while (http_next_field(&rest, &field)) {
        size_t size = (size_t)(rest.at - field.name.at);

        if (!http_span_is(field.name, name))
            kept = (char *)memmove(kept, field.name.at, size) + size;
    }
    size_t removed = (size_t)(rest.at - kept);
    if (removed > 0)
        memmove(kept, rest.at, length - (size_t)(rest.at - start));
    head->fields.length -= removed;
    head->length -= removed;
    return length - removed;
}
