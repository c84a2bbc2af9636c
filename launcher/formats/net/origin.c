/* SPDX-License-Identifier: MIT */
#include "formats/net/origin.h"

#include "base/text.h"
#include "formats/net/name_escape.h"

const char *origin_host(const struct origin *origin)
{
    bool is_local = !*origin->name && address_classify(origin->address) == ADDRESS_LOOPBACK;

    return is_local ? "localhost" : origin->name;
}

static bool take_host(const struct origin *origin, struct http_span *rest, char host[HOSTNAME_SIZE])
{
    bool bracketed = http_span_skip(rest, "[");
    struct http_span text = http_span_until(rest, bracketed ? "]" : ":");
    bool is_name = name_normalize(text.at, text.length, host);
    struct address address;

    if (!bracketed && is_name && string_equal(host, origin_host(origin)))
        return true;
    /* A connection to 0.0.0.0 goes to loopback. */
    if (!bracketed && http_span_is(text, "0.0.0.0") &&
        string_equal(origin_host(origin), "localhost"))
        return true;
    return !*origin->name && (!bracketed || http_span_skip(rest, "]")) &&
           address_parse(host, &address) && address_equal(address, origin->address);
}

static bool authority_matches(const struct origin *origin, struct http_span authority,
                              char named_host[HOSTNAME_SIZE])
{
    struct http_span rest = authority;
    uint64_t port;

    if (!take_host(origin, &rest, named_host))
        return false;
    if (rest.length == 0 || http_span_is(rest, ":") ||
        (http_span_skip(&rest, ":") && http_span_number(rest, 10, &port) && port == origin->port))
        return true;
    name_escape(authority.at, authority.length, named_host);
    return false;
}

static bool target_matches(const struct origin *origin, struct http_span target,
                           char named_host[HOSTNAME_SIZE])
{
    if (target.at[0] == '/' || http_span_is(target, "*"))
        return true;
    struct http_span scheme = http_span_until(&target, ":");
    if (!(http_span_is(scheme, "http") || http_span_is(scheme, "https")) ||
        !http_span_skip(&target, "://"))
        return false;

    /* What precedes an @ may be a password, and must stay out of the log. */
    struct http_span authority = http_span_until(&target, "/?@");
    return !http_span_skip(&target, "@") && authority_matches(origin, authority, named_host);
}

bool origin_matches(const struct origin *origin, const struct http_head *request,
                    char named_host[HOSTNAME_SIZE])
{
    struct http_field field;
    size_t hosts = 0;

    for (struct http_span rest = request->fields; http_next_field(&rest, &field);) {
        if (!http_span_is(field.name, "host"))
            continue;
        if (!authority_matches(origin, field.value, named_host))
            return false;
        hosts++;
    }
    named_host[0] = '\0';
    return hosts == 1 && target_matches(origin, request->target, named_host);
}
