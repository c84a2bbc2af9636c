/* SPDX-License-Identifier: MIT */
/*
 * A refresh with a placeholder waits for the supervisor, which either answers it or supplies the
 * real token and a socket. A good reply goes to that socket, whose other end stores it. Whatever
 * the box then gets comes from the supervisor, so no byte of a reply with tokens reaches it.
 */
#include "inspector/login_filter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "formats/net/token_request.h"
#include "inspector/redact.h"
#include "proto/login_proto.h"

#define REFRESH_TOKEN "refresh_token"

enum {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_BAD_GATEWAY = 502,
};

struct exchange {
    enum {
        EXCHANGE_FOREIGN, /* it uses a credential of the box's own, and so its reply passes */
        EXCHANGE_SIGN_IN,
        EXCHANGE_REFRESH,
    } kind;
    json_t *fields;
    bool is_form;
    replacements spent;
    int keeper;
    bool has_error; /* the call's body is the server's error, cleared for the box */
};

static bool parse(struct filter_call *call, struct exchange *exchange)
{
    struct http_span type = {0};

    if (http_find(&call->head, "content-type", &type) != 1)
        return false;
    struct http_span name = http_span_until(&type, "; ");
    exchange->is_form = http_span_is(name, "application/x-www-form-urlencoded");
    if (exchange->is_form || http_span_is(name, "application/json"))
        exchange->fields = token_request_parse(buffer_span(&call->body), exchange->is_form);
    return exchange->fields != NULL;
}

/* Servers differ in how they spell a sign-in, so any request that is not plainly another is one. */
static bool may_sign_in(const char *grant, const json_t *fields)
{
    return json_object_get(fields, "code") ||
           !(string_equal(grant, REFRESH_TOKEN) || string_equal(grant, "client_credentials") ||
             string_ends_with(grant, ":jwt-bearer") || string_ends_with(grant, ":token-exchange"));
}

static enum filter_outcome on_request(struct filter_call *call)
{
    struct exchange *exchange = call->state = xcalloc(1, sizeof(*exchange));

    exchange->keeper = -1;
    if (!parse(call, exchange))
        return filter_refuse(call, STATUS_BAD_REQUEST,
                             "a token request must be one JSON object or one form, and say which");
    const char *grant = json_string_value(json_object_get(exchange->fields, "grant_type")) ?: "";
    const char *token = json_string_value(json_object_get(exchange->fields, REFRESH_TOKEN)) ?: "";
    autofree char *all = json_dumps(exchange->fields, 0);
    bool has_placeholder =
        !all || strstr(all, LOGIN_MARK) ||
        memmem(call->head.fields.at, call->head.fields.length, LOGIN_MARK, strlen(LOGIN_MARK));
    bool has_query = memchr(call->head.target.at, '?', call->head.target.length);

    if (!has_placeholder && *call->argument && has_query)
        return filter_refuse(call, STATUS_FORBIDDEN,
                             "a server could read another grant in its URL's parameters");
    if (!has_placeholder) {
        bool signs_in = *call->argument && may_sign_in(grant, exchange->fields);

        exchange->kind = signs_in ? EXCHANGE_SIGN_IN : EXCHANGE_FOREIGN;
        return FILTER_PASS;
    }
    if (!string_equal(grant, REFRESH_TOKEN) || !strstr(token, LOGIN_MARK) || has_query)
        return filter_refuse(call, STATUS_FORBIDDEN,
                             "a box can refresh your login, but not trade it for another "
                             "credential; do that outside the box");
    exchange->kind = EXCHANGE_REFRESH;
    filter_tell(call, (struct inspector_message){.status = LOGIN_NOTE_REFRESH,
                                                 .texts = {strstr(token, LOGIN_MARK)}});
    return FILTER_WAIT;
}

static void set_json(struct filter_call *call, unsigned status, struct http_span body)
{
    call->status = status;
    free(call->content_type);
    call->content_type = xstrdup("application/json");
    buffer_wipe(&call->body);
    buffer_add(&call->body, body);
}

static enum filter_outcome spend(struct filter_call *call, const char *token)
{
    struct exchange *exchange = call->state;
    struct text body = {0};

    if (call->fds->count != 1 || !*token ||
        json_object_set_new(exchange->fields, REFRESH_TOKEN, json_string(token)) < 0 ||
        !token_request_write(exchange->fields, exchange->is_form, &body))
        return filter_refuse(call, STATUS_BAD_GATEWAY, "the inspector has no room for it");
    exchange->keeper = take_fd(&call->fds->fds[0]);
    redact_add_forms(&exchange->spent, token, LOGIN_MARK "token");
    buffer_wipe(&call->body);
    buffer_add_string(&call->body, body.data);
    text_free(&body);
    filter_set_must_finish(call, true);
    return FILTER_PASS;
}

static enum filter_outcome on_note(struct filter_call *call, const struct inspector_message *note)
{
    const struct exchange *exchange = call->state;

    if (note->status == LOGIN_NOTE_SPEND)
        return spend(call, note->texts[0]);
    if (note->status == LOGIN_NOTE_ANSWER)
        set_json(call, STATUS_OK, http_span_of(note->texts[0]));
    else if (!exchange->has_error)
        filter_refuse(call, note->status == LOGIN_NOTE_FAIL ? STATUS_BAD_GATEWAY : STATUS_FORBIDDEN,
                      "%s", note->texts[0]);
    return FILTER_ANSWER;
}

/* An agent tells by the error whether to try again. Nothing else in the reply is kept. */
static void keep_error(struct filter_call *call, json_t *reply)
{
    struct exchange *exchange = call->state;
    json_auto_t *error =
        json_pack("{sO*sO*}", "error", json_object_get(reply, "error"), "error_description",
                  json_object_get(reply, "error_description"));
    autofree char *dump = json_dumps(error, JSON_COMPACT);
    autobuffer struct buffer cleared = {0};

    redact_apply(&exchange->spent, http_span_of(dump ?: "{}"), REDACT_LAST, &cleared);
    set_json(call, call->status, buffer_span(&cleared));
    exchange->has_error = true;
}

static enum filter_outcome on_reply(struct filter_call *call)
{
    struct exchange *exchange = call->state;
    struct http_span body = buffer_span(&call->body);

    if (exchange->kind == EXCHANGE_FOREIGN)
        return FILTER_ANSWER;
    json_auto_t *reply = json_loadb(body.at, body.length, 0, NULL);
    bool is_good = call->status / 100 == 2 && json_is_object(reply);
    autofree char *compact = is_good ? json_dumps(reply, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;

    if (call->status >= STATUS_BAD_REQUEST)
        keep_error(call, reply);
    if (exchange->kind == EXCHANGE_REFRESH) {
        if (compact)
            send(exchange->keeper, compact, strlen(compact), MSG_NOSIGNAL | MSG_DONTWAIT);
        release_fd(&exchange->keeper);
        filter_set_must_finish(call, false);
        return FILTER_WAIT;
    }
    if (exchange->has_error)
        return FILTER_ANSWER;
    if (!compact || strlen(compact) > LOGIN_MAX_REPLY)
        return filter_refuse(call, STATUS_BAD_GATEWAY, "the server's reply cannot be parsed");
    filter_tell(call,
                (struct inspector_message){.status = LOGIN_NOTE_SIGNED_IN, .texts = {compact}});
    return FILTER_WAIT;
}

static void release(struct filter_call *call)
{
    struct exchange *exchange = call->state;

    if (!exchange)
        return;
    json_decref(exchange->fields);
    redact_wipe(&exchange->spent);
    release_fd(&exchange->keeper);
}

const struct filter login_filter = {
    .limit = LOGIN_MAX_BYTES / 4,
    .request = on_request,
    .resume = on_note,
    .reply = on_reply,
    .release = release,
};
