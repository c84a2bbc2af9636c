/* SPDX-License-Identifier: MIT */
#include "inspector/issuance.h"

#include <jansson.h>
#include <string.h>

#include "base/table.h"
#include "formats/net/target.h"
#include "inspector/auth_headers.h"
#include "inspector/issued.h"

enum {
    CONTENT_LIMIT = 65536,
    SHORTEST_TOKEN = 8,
    MAX_REALMS = 256,
    LONGEST_REALM = 1024,
    HTTPS_PORT = 443,
    UNAUTHORIZED = 401,
};

/* In these lists each word has a space on both sides. */
static const char endpoints[] = " token tokens access_token access_tokens access-token session "
                                "sessions login auth authenticate ";
static const char folders[] = " api oauth oauth2 jwt service user users v1 v2 v3 v4 ";
/* They narrow or label a token, and cannot say whose it is. */
static const char parameters[] =
    " scope scopes service account client_id offline_token audience resource permissions "
    "repositories repository_ids policies name description display_name ttl explicit_max_ttl "
    "expires_in period num_uses renewable type ";
static const char *const signs_of_account[] = {"cookie", "pass", "secret", "session", "token"};

static struct table realms; /* the URLs to which hosts with secrets have sent clients for a token */

static bool is_listed(struct http_span word, const char *list)
{
    autofree char *spaced = xasprintf(" %.*s ", (int)word.length, word.at);

    return !memchr(word.at, ' ', word.length) && strcasestr(list, spaced);
}

static bool is_realm(const struct origin *origin, const char *path)
{
    struct address_text address = address_format(origin->address);
    const char *host = *origin_host(origin) ? origin_host(origin) : address.text;
    autofree char *url = origin->port == HTTPS_PORT
                             ? xasprintf("%s%s", host, path)
                             : xasprintf("%s:%u%s", host, origin->port, path);

    return table_get(&realms, url, strlen(url));
}

/*
 * A GET can fetch what anyone has stored under a name of their choice, so all of its path counts.
 */
static bool is_endpoint(const char *path, bool is_post)
{
    struct http_span rest = http_span_of(path);
    struct http_span last = {"", 0};
    bool is_fixed = true;

    while (http_span_skip(&rest, "/") && rest.length > 0) {
        last = http_span_until(&rest, "/");
        is_fixed &= is_listed(last, endpoints) || is_listed(last, folders);
    }
    return is_post ? is_listed(last, endpoints) || string_ends_with(path, "/token/create")
                   : is_fixed && is_listed(last, endpoints);
}

static bool is_harmless(struct http_span name, struct http_span value)
{
    return is_listed(name, parameters) ||
           (http_span_is(name, "grant_type") && http_span_is(value, "client_credentials"));
}

static bool form_is_harmless(struct http_span form)
{
    do {
        struct http_span value = http_span_until(&form, "&;");
        struct http_span name = http_span_until(&value, "=");

        if ((http_span_skip(&value, "=") || name.length > 0) && !is_harmless(name, value))
            return false;
    } while (http_span_skip(&form, "&") || http_span_skip(&form, ";"));
    return true;
}

static bool content_is_harmless(const struct http_head *head, struct http_span content)
{
    struct http_span type;
    const char *name;
    json_t *value;

    if (content.length == 0)
        return true;
    if (http_find(head, "content-type", &type) != 1)
        return false;
    type = http_span_until(&type, "; ");
    if (http_span_is(type, "application/x-www-form-urlencoded"))
        return form_is_harmless(content);
    json_auto_t *object = json_loadb(content.at, content.length, JSON_REJECT_DUPLICATES, NULL);
    json_object_foreach(
        object, name,
        value) if (!is_harmless(http_span_of(name),
                                http_span_of(json_string_value(value) ?: ""))) return false;
    return http_span_is(type, "application/json") && json_is_object(object);
}

/* Those that auth_headers knows as credentials have been checked there. */
static bool fields_are_harmless(const struct http_head *head)
{
    struct http_field field;

    for (struct http_span rest = head->fields; http_next_field(&rest, &field);) {
        autofree char *name = xstrndup(field.name.at, field.name.length);

        for (size_t i = 0; i < ARRAY_LEN(signs_of_account); i++)
            if (strcasestr(name, signs_of_account[i]) && !auth_headers_names_credential(field.name))
                return false;
    }
    return true;
}

static bool asks_for_token(const struct origin *origin, const struct http_head *head)
{
    autotarget struct target target = {0};
    bool is_post = http_span_is(head->method, "POST");

    if (!(is_post || http_span_is(head->method, "GET")) || !target_parse(head, &target))
        return false;
    const char *path = target.path.data;
    http_span_skip(&target.query, "?");
    return (is_endpoint(path, is_post) || is_realm(origin, path)) && !target.ambiguous &&
           !target.had_dots && !strpbrk(path, "%;\\") && form_is_harmless(target.query) &&
           fields_are_harmless(head);
}

void issuance_begin(struct issuance *issuance, const struct origin *origin, struct http_span head,
                    uint64_t inserted, uint64_t guarded)
{
    struct http_head parsed;

    issuance_end(issuance);
    if (!guarded || http_parse_request(head.at, head.length, &parsed) != HTTP_COMPLETE ||
        !asks_for_token(origin, &parsed))
        return;
    struct auth_headers credentials = auth_headers_survey(&parsed);
    issuance->secrets =
        credentials.foreign ? credentials.issuers & guarded : credentials.offered & inserted;
    buffer_add(&issuance->request, head);
}

static void gather(struct issuance *issuance, struct buffer *into, struct http_span content)
{
    if (buffer_length(into) + content.length > CONTENT_LIMIT)
        issuance_end(issuance);
    if (issuance->secrets)
        buffer_add(into, content);
}

void issuance_see_request(struct issuance *issuance, struct http_span content)
{
    gather(issuance, &issuance->request, content);
}

static void take_token(const struct issuance *issuance, struct http_span token)
{
    struct http_span request = buffer_span(&issuance->request);

    if (token.length >= SHORTEST_TOKEN &&
        !memmem(request.at, request.length, token.at, token.length))
        issued_add(token, issuance->secrets);
}

static bool names_token(struct http_span name)
{
    size_t length = strlen("token");

    return http_span_is(name, "jwt") || http_span_is(name, "authorization") ||
           (name.length >= length &&
            http_span_is((struct http_span){name.at + name.length - length, length}, "token"));
}

/* Empty if there is none. A value may quote the request, so nothing past an escape is read. */
static struct http_span bearer_realm(struct http_span challenges)
{
    bool is_bearer = false;

    do {
        struct http_span name = http_span_trimmed(http_span_until(&challenges, "=,"));
        struct http_span word = http_span_until(&name, " ");

        if (name.length > 0)
            is_bearer = http_span_is(word, "bearer");
        name = name.length > 0 ? http_span_trimmed(name) : word;
        bool is_quoted = http_span_skip(&challenges, "=") && http_span_skip(&challenges, "\"");
        struct http_span value = http_span_until(&challenges, is_quoted ? "\"\\" : ",");
        if (is_bearer && http_span_is(name, "realm"))
            return value;
        http_span_skip(&challenges, "\"");
    } while (http_span_skip(&challenges, ","));
    return http_span_of("");
}

static void note_realm(const struct http_head *reply)
{
    struct http_field field;

    for (struct http_span rest = reply->fields; http_next_field(&rest, &field);) {
        if (!http_span_is(field.name, "www-authenticate") || realms.count == MAX_REALMS)
            continue;
        struct http_span url = bearer_realm(field.value);

        if (!http_span_skip(&url, "https://") || url.length > LONGEST_REALM)
            continue;
        struct http_span place = http_span_until(&url, "/?");
        struct http_span path = http_span_until(&url, "?");
        autofree char *host = xstrndup(place.at, place.length);

        string_lower(host);
        if (string_ends_with(host, ":443"))
            host[strlen(host) - strlen(":443")] = '\0';
        autofree char *realm = xasprintf("%s%.*s", host, (int)path.length, path.at);
        table_put(&realms, realm, strlen(realm), &realms);
    }
}

/* Frameworks put a weak ETag on whatever they generate. */
static bool is_stored(const struct http_head *reply)
{
    struct http_span value;

    return http_find(reply, "last-modified", &value) ||
           http_find(reply, "content-disposition", &value) ||
           (http_find(reply, "etag", &value) && !http_span_skip(&value, "W/"));
}

void issuance_see_head(struct issuance *issuance, const struct http_head *reply, bool is_sent)
{
    struct http_span request = buffer_span(&issuance->request);
    struct http_head head;
    struct http_field field;

    if (reply->status == UNAUTHORIZED)
        note_realm(reply);
    if (!issuance->secrets)
        return;
    http_parse_request(request.at, request.length, &head);
    struct http_span content = {request.at + head.length, request.length - head.length};
    if (!is_sent || reply->status / 100 != 2 || is_stored(reply) ||
        !content_is_harmless(&head, content)) {
        issuance_end(issuance);
        return;
    }
    for (struct http_span rest = reply->fields; http_next_field(&rest, &field);) {
        http_span_skip(&field.value, "Bearer ");
        if (names_token(field.name))
            take_token(issuance, field.value);
    }
}

static void take_members(const struct issuance *issuance, json_t *object)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name,
                        value) if (json_is_string(value) && names_token(http_span_of(name)))
        take_token(issuance, http_span_of(json_string_value(value)));
}

void issuance_see_reply(struct issuance *issuance, struct http_span content, bool last)
{
    const char *name;
    json_t *value;

    gather(issuance, &issuance->reply, content);
    if (!issuance->secrets || !last)
        return;
    content = buffer_span(&issuance->reply);
    json_auto_t *object =
        json_loadb(content.at, content.length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    if (json_is_string(object))
        take_token(issuance, http_span_of(json_string_value(object)));
    else if (!object || json_is_number(object))
        take_token(issuance, http_span_until(&content, "\r\n"));
    take_members(issuance, object);
    json_object_foreach(object, name, value) take_members(issuance, value);
    issuance_end(issuance);
}

void issuance_end(struct issuance *issuance)
{
    issuance->secrets = 0;
    buffer_wipe(&issuance->request);
    buffer_wipe(&issuance->reply);
}
