/* SPDX-License-Identifier: MIT */
#include "inspector/reply_head.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    STATUS_DIGITS = 3,
    FIRST_STATUS = 100,
};

/* The bytes up to the end of the first empty line, or none. */
static struct http_span whole_head(struct http_span bytes)
{
    struct http_span rest = bytes;
    struct http_span line;

    while (http_take_loose_line(&rest, &line))
        if (line.length == 0)
            return (struct http_span){bytes.at, bytes.length - rest.length};
    return (struct http_span){bytes.at, 0};
}

/* Some clients end a line at a bare CR, and others do not. */
static void add_without_cr(struct buffer *out, struct http_span text)
{
    buffer_add(out, http_span_until(&text, "\r"));
    while (http_span_skip(&text, "\r")) {
        buffer_add_string(out, " ");
        buffer_add(out, http_span_until(&text, "\r"));
    }
}

static bool add_status_line(struct buffer *out, struct http_span line, struct http_head *head)
{
    struct http_span version = http_span_until(&line, " ");
    uint64_t status;

    /* Some proxies leave the version of the server behind them. */
    head->minor_version = http_span_is(version, "HTTP/1.1") || http_span_is(version, "HTTP/2") ||
                          http_span_is(version, "HTTP/2.0");
    while (http_span_skip(&line, " "))
        continue;
    if (!(head->minor_version || http_span_is(version, "HTTP/1.0")) || line.length < STATUS_DIGITS)
        return false;
    struct http_span digits = {line.at, STATUS_DIGITS};
    struct http_span reason = {line.at + STATUS_DIGITS, line.length - STATUS_DIGITS};
    if (!http_span_number(digits, 10, &status) || status < FIRST_STATUS ||
        (reason.length > 0 && isdigit((unsigned char)*reason.at)))
        return false;
    head->status = (unsigned)status;
    buffer_add_string(out, head->minor_version ? "HTTP/1.1 " : "HTTP/1.0 ");
    buffer_add(out, digits);
    buffer_add_string(out, " ");
    add_without_cr(out, http_span_trimmed(reason));
    buffer_add_string(out, "\r\n");
    return true;
}

/* Takes a field's line off `rest`, with the lines that continue it. False at the empty line. */
static bool take_unfolded(struct http_span *rest, struct buffer *field)
{
    struct http_span line;

    buffer_drop(field, buffer_length(field));
    if (!http_take_loose_line(rest, &line) || line.length == 0)
        return false;
    add_without_cr(field, line);
    while ((*rest->at == ' ' || *rest->at == '\t') && http_take_loose_line(rest, &line)) {
        buffer_add_string(field, " ");
        add_without_cr(field, http_span_trimmed(line));
    }
    return true;
}

static void add_field(struct buffer *out, struct http_span name, struct http_span value)
{
    buffer_add(out, name);
    buffer_add_string(out, ": ");
    buffer_add(out, value);
    buffer_add_string(out, "\r\n");
}

/*
 * Writes a list of lengths or transfer codings as a field for each item, without "identity" and
 * without repeats of the item in `last`. If items remain that disagree, body_of_response() sees it.
 */
static void add_framing(struct buffer *out, struct http_span name, struct http_span list,
                        struct buffer *last)
{
    do {
        struct http_span item = http_span_trimmed(http_span_until(&list, ","));
        struct http_span before = buffer_span(last);

        if (item.length > 1 && isdigit((unsigned char)item.at[1]))
            http_span_skip(&item, "+");
        if (item.length == 0 || http_span_is(item, "identity") ||
            (before.length == item.length && strncasecmp(before.at, item.at, item.length) == 0))
            continue;
        add_field(out, name, item);
        buffer_drop(last, before.length);
        buffer_add(last, item);
    } while (http_span_skip(&list, ","));
}

static bool add_fields(struct buffer *out, struct http_span rest)
{
    autobuffer struct buffer line = {0};
    autobuffer struct buffer length = {0};
    autobuffer struct buffer coding = {0};

    while (take_unfolded(&rest, &line)) {
        struct http_span value = buffer_span(&line);
        struct http_span name = http_span_trimmed(http_span_until(&value, ":"));

        if (!http_span_skip(&value, ":"))
            return false;
        if (http_span_is(name, "content-length"))
            add_framing(out, name, value, &length);
        else if (http_span_is(name, "transfer-encoding"))
            add_framing(out, name, value, &coding);
        else if (name.length > 0)
            add_field(out, name, http_span_trimmed(value));
    }
    return true;
}

static void replace_start(struct buffer *in, struct http_span old, struct buffer *tidy)
{
    if (old.length == tidy->end && memcmp(old.at, tidy->data, old.length) == 0)
        return;
    buffer_drop(in, old.length);
    buffer_add(tidy, buffer_span(in));
    buffer_wipe(in);
    *in = *tidy;
    *tidy = (struct buffer){0};
}

enum http_result reply_head_parse(struct buffer *in, struct http_head *head)
{
    autobuffer struct buffer tidy = {0};
    struct http_span bytes = buffer_span(in);
    struct http_span old = whole_head(bytes);
    struct http_span rest = old.length > 0 ? old : bytes;
    struct http_span line;

    *head = (struct http_head){0};
    if (http_take_loose_line(&rest, &line) && !add_status_line(&tidy, line, head))
        return HTTP_MALFORMED;
    if (old.length == 0)
        return bytes.length < REPLY_HEAD_LIMIT ? HTTP_INCOMPLETE : HTTP_MALFORMED;
    size_t first_line = tidy.end;
    if (memchr(old.at, '\0', old.length) || !add_fields(&tidy, rest))
        return HTTP_MALFORMED;
    head->fields.length = tidy.end - first_line;
    buffer_add_string(&tidy, "\r\n");
    head->length = tidy.end;
    if (head->length > REPLY_HEAD_LIMIT)
        return HTTP_MALFORMED;
    replace_start(in, old, &tidy);
    head->fields.at = buffer_span(in).at + first_line;
    return HTTP_COMPLETE;
}
