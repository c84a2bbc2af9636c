/* SPDX-License-Identifier: MIT */
#include "inspector/graphql_filter.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/net/graphql.h"

enum {
    MAX_BODY = 1 << 20,
    STATUS_FORBIDDEN = 403,
};

/* GraphQL's clients show a reason only if it is in JSON. gh looks in both places. */
static enum filter_outcome refuse(struct filter_call *call, const char *reason, const char *fix)
{
    autofree char *message = xasprintf("agentjail refused this request: %s; %s", reason, fix);
    autotext struct text quoted = {0};

    filter_refuse(call, STATUS_FORBIDDEN, "%s", reason);
    text_add_json(&quoted, message);
    autofree char *body =
        xasprintf("{\"message\":%s,\"errors\":[{\"message\":%s}]}\n", quoted.data, quoted.data);
    buffer_wipe(&call->body);
    buffer_add_string(&call->body, body);
    free(call->content_type);
    call->content_type = xstrdup("application/json");
    return FILTER_ANSWER;
}

/* `curl -d` labels JSON as a form. Read as a form, a body without a separator has no query. */
static bool is_read_as_json(const struct filter_call *call)
{
    struct http_span body = buffer_span(&call->body);
    struct http_span type = {0};
    size_t count = http_find(&call->head, "content-type", &type);

    if (count == 0 || (count == 1 && http_span_is(type, "application/x-www-form-urlencoded")))
        return body.length == 0 ||
               (!memchr(body.at, '&', body.length) && !memchr(body.at, ';', body.length));
    return count == 1 && (http_span_is(type, "application/json") ||
                          http_span_is(type, "application/json; charset=utf-8") ||
                          http_span_is(type, "application/json;charset=utf-8"));
}

/* Any other field, such as the id of a stored operation, could say what to run in its place. */
static const json_t *document_in(const json_t *request)
{
    const json_t *document = json_object_get(request, "query");
    size_t known = 1 + (json_object_get(request, "variables") != NULL) +
                   (json_object_get(request, "operationName") != NULL);

    return json_is_string(document) && json_object_size(request) == known ? document : NULL;
}

static enum filter_outcome check_request(struct filter_call *call)
{
    struct http_span body = buffer_span(&call->body);

    if (memchr(call->head.target.at, '?', call->head.target.length))
        return refuse(call, "its URL's parameters could replace the GraphQL query",
                      "put them in the body");
    if (!is_read_as_json(call))
        return refuse(call, "a server might not read its body as JSON",
                      "send Content-Type: application/json");

    json_auto_t *request =
        json_loadb(body.at, body.length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *text = document_in(request);
    if (!text)
        return refuse(call, "its body is not one GraphQL request",
                      "send a JSON object with query, and at most variables and operationName");

    struct graphql_document document =
        graphql_classify(json_string_value(text), json_string_length(text));
    if (document.kind == GRAPHQL_QUERIES)
        return FILTER_PASS;
    if (document.kind == GRAPHQL_MALFORMED)
        return refuse(call, "its GraphQL document cannot be parsed",
                      "check its brackets, quotes and line ends");
    autofree char *reason =
        xasprintf("only GraphQL queries are allowed, and this is a %s (%s)",
                  document.kind == GRAPHQL_MUTATION ? "mutation" : "subscription", document.field);
    return refuse(call, reason,
                  "use the REST API instead (gh api), where the user can allow a single path");
}

const struct filter graphql_filter = {.limit = MAX_BODY, .request = check_request};
