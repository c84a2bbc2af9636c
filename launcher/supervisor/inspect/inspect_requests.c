/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect_requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/ids.h"
#include "policy/decide.h"
#include "policy/machine.h"
#include "supervisor/egress/drain.h"
#include "supervisor/egress/single_use.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/inspect/inspect_filters.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/inspect/inspect_secrets.h"

enum {
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
};

enum request_stage {
    STAGE_IDLE,
    STAGE_SYNCING, /* until the log has caught up */
    STAGE_WAITING, /* for the value of a secret */
    STAGE_SENT,
};

struct inspected_connection {
    uint32_t id;
    struct inspected *owner;
    const struct policy *policy;
    struct destination to;
    char *host; /* the name, or the address as a URL has it */
    enum gateway_check check;
    bool granted; /* by an answer to --ask, so that it needs no allow rule */
    VEC(struct inspected_request *) requests;
};

/* A stream's request, or each of an HTTP/1 connection's in turn. */
struct inspected_request {
    uint64_t id;
    struct inspected_connection *connection;
    enum request_stage stage;
    struct receipt receipt;
    bool log_works;
    bool unenforced; /* only --audit allows the request */
    char *method;
    char *path;
    char *loosened;
    uint64_t secrets;
    uint64_t credentials;
    uint64_t issuers;
    unsigned flags;
    struct filter_choice choice;
};

static struct ids connections;

void inspect_requests_open(const struct policy *policy, struct destination to,
                           const struct verdict *verdict, struct inspected *owner)
{
    struct inspected_connection *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct inspected_connection){.owner = owner,
                                                .policy = policy,
                                                .to = to,
                                                .check = verdict->check,
                                                .granted = !verdict->rule ||
                                                           verdict->rule == &decide_audit_rule};
    if (to.name)
        connection->to.name = connection->host = xstrdup(to.name);
    else if (address_classify(to.address) == ADDRESS_LOOPBACK)
        connection->host = xstrdup("localhost");
    else
        connection->host =
            xasprintf(address_is_v4(to.address) ? "%s" : "[%s]", address_format(to.address).text);
    owner->id = connection->id = ids_take(&connections, connection);
}

void inspect_requests_note_reset(uint32_t id)
{
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_RESET, .id = id}, NULL);
}

void inspect_requests_cut(uint32_t id)
{
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_CUT, .id = id}, NULL);
}

void inspect_requests_cut_all(void)
{
    for (uint32_t id = 0; id < connections.owners.count; id++)
        if (ids_owner(&connections, id))
            inspect_requests_cut(id);
}

/* "METHOD URL", or as much of it as is known. */
static char *describe(const struct inspected_request *request)
{
    const struct inspected_connection *connection = request->connection;
    bool tls = connection->check == GATEWAY_CHECK_TLS;
    struct text text = {0};

    if (request->method)
        text_printf(&text, "%s ", request->method);
    text_printf(&text, "%s://%s", tls ? "https" : "http", connection->host);
    if (connection->to.port != (tls ? 443 : 80))
        text_printf(&text, ":%u", connection->to.port);
    if (request->path && request->path[0] == '/')
        text_add(&text, request->path);
    return text_take(&text);
}

static char *fix_for(const struct inspected_request *request);

/*
 * Emits the request's event, and forgets the request. `event` says whether it was refused, and why
 * it was refused or got no response. A status of 0 is none.
 */
static void conclude(struct inspected_request *request, unsigned status, struct event event)
{
    autofree char *subject = event.refused ? describe(request) : NULL;

    event.kind = EVENT_REQUEST;
    event.subject = subject;
    event.host = request->connection->host;
    event.port = request->connection->to.port;
    event.option = "allow";
    if (request->unenforced && !event.refused) {
        autofree char *fix = fix_for(request);
        unenforced_mark_with(&event, "allow", fix);
    }
    request->unenforced = false;
    field_string(&event.fields, "method", request->method);
    field_string(&event.fields, "path", request->path);
    if (status > 0)
        field_number(&event.fields, "status", status);
    else
        field_string(&event.fields, "status", NULL);
    event_emit(&event);

    if (request->choice.ended)
        request->choice.ended(&request->choice);
    request->choice = (struct filter_choice){0};
    receipt_cancel(&request->receipt);
    request->stage = STAGE_IDLE;
    release_memory(&request->method);
    release_memory(&request->path);
    release_memory(&request->loosened);
}

static void refuse_with(struct inspected_request *request, unsigned status, struct event refusal)
{
    autofree char *what = describe(request);
    autotext struct text text = {0};

    text_printf(&text, "%s\n  %s", refusal.reason, what);
    if (refusal.rule)
        text_printf(&text, "\n  deny = %s", refusal.rule->text);
    if (refusal.fix) {
        text_add(&text, "\n  fix: ask the user to add --allow ");
        text_add_shell(&text, refusal.fix);
    }
    refusal.refused = true;
    conclude(request, status, refusal);
    inspect_link_send(
        &(struct inspector_message){
            .type = INSPECTOR_VERDICT, .id = request->id, .status = status, .texts = {text.data}},
        NULL);
}

static void refuse(struct inspected_request *request, struct event refusal)
{
    refuse_with(request, STATUS_FORBIDDEN, refusal);
}

/* Given a URL with a user's name, git first sends only that, and asks its helpers after a 401. */
static bool is_gits_first_try(const struct inspected_request *request)
{
    return request->flags & INSPECTOR_NO_PASSWORD && string_ends_with(request->path, "/info/refs");
}

/* The box chose the path, so it is offered only if it reads back as one rule without a wildcard. */
static char *fix_for(const struct inspected_request *request)
{
    autofree char *what = describe(request);
    strings parts = {0};
    struct error error;
    bool is_one = !strchr(what, '*') && rule_split(what, &parts, &error) && parts.count == 1 &&
                  string_equal(parts.items[0], what);
    struct rule *rule = is_one ? rule_parse(what, RULE_ALLOW, &error) : NULL;
    char *fix = rule ? xstrdup(rule->text) : NULL;

    strings_free(&parts);
    if (rule)
        rule_free(rule);
    return fix;
}

static void refuse_for(struct inspected_request *request, const struct request_verdict *verdict)
{
    const char *secret = verdict->secrets ? secret_bits_first(verdict->secrets)->name : NULL;
    uint64_t suspect =
        secret_bits_standing(request->credentials & verdict->secrets, SECRET_SUSPECT);
    struct event refusal = {.rule = verdict->rule, .muted = verdict->muted};
    autofree char *owned = NULL;

    if (verdict->outcome == REQUEST_DENIED) {
        refusal.reason = "denied by a rule";
    } else if (verdict->outcome == REQUEST_AMBIGUOUS) {
        refusal.reason = "a server could read another method or path in it";
    } else if (verdict->outcome == REQUEST_UNLISTED) {
        refusal.reason = "not on the allowlist";
        if (!machine_lock_on(request->connection->policy, "allow"))
            refusal.fix = owned = fix_for(request);
    } else if (verdict->outcome == REQUEST_FOREIGN_CREDENTIAL && suspect) {
        refusal.reason = owned =
            xasprintf("the host has another credential, and a box could have written %s; "
                      "\"token-shape = NAME= to HOST\" in a policy accepts it",
                      secret_bits_first(suspect)->name);
    } else if (verdict->outcome == REQUEST_FOREIGN_CREDENTIAL) {
        refusal.reason = owned =
            xasprintf("its credential is not $%s, which this run provides for the host", secret);
    } else {
        refusal.reason = owned = xasprintf("$%s is not sent to this port, or without TLS", secret);
    }
    secret_bits_refused(verdict->secrets, request->connection->host);
    refuse(request, refusal);
}

static void allow(struct inspected_request *request, const struct request_facts *facts,
                  const struct request_verdict *verdict)
{
    struct filter_choice *choice = &request->choice;

    choice->id = request->id;
    choice->secrets = request->secrets;
    inspect_filters_choose(facts, verdict, choice);
    if (choice->refusal) {
        autofree char *reason = xstrdup(choice->refusal);

        refuse(request, (struct event){.reason = reason});
        return;
    }
    single_use_request(&request->connection->policy->rules, facts);
    request->stage = STAGE_SENT;
    request->unenforced = verdict->unenforced;
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_VERDICT,
                                                  .id = request->id,
                                                  .secrets = request->secrets,
                                                  .guarded = facts->guarding,
                                                  .flags = verdict->ruled ? INSPECTOR_RULED : 0,
                                                  .filter = choice->filter,
                                                  .texts = {choice->argument}},
                      NULL);
    secret_bits_used(request->secrets, request->connection->host);
}

static void on_settled(uint64_t secret, const char *failure);

static void decide(struct inspected_request *request)
{
    const struct inspected_connection *connection = request->connection;
    uint64_t guarding = secret_bits_of(connection->to);
    uint64_t usable = secret_bits_for(connection->to, connection->check);
    struct request_facts facts = {
        .to = connection->to,
        .request = {request->method, request->path, request->loosened},
        .granted = connection->granted,
        .ambiguous = request->flags & INSPECTOR_AMBIGUOUS,
        .foreign = (request->flags & INSPECTOR_FOREIGN && !(request->issuers & usable)) ||
                   secret_bits_standing(request->credentials, SECRET_SUSPECT),
        .shared = secret_bits_share(guarding) || !secret_bits_standing(guarding, SECRET_EXCLUSIVE),
        .carried = request->credentials,
        .guarding = guarding,
        .usable = usable,
        .policy = connection->policy,
    };
    struct request_verdict verdict = decide_request(&connection->policy->rules, &facts);

    request->secrets &= facts.usable;
    if (verdict.outcome == REQUEST_FOREIGN_CREDENTIAL && is_gits_first_try(request)) {
        refuse_with(request, STATUS_UNAUTHORIZED,
                    (struct event){.muted = true, .reason = "its login has no password"});
    } else if (verdict.outcome != REQUEST_ALLOWED) {
        refuse_for(request, &verdict);
    } else if (!request->log_works) {
        refuse(request, (struct event){.reason = "the log cannot be written"});
    } else if (secret_bits_missing(request->secrets)) {
        request->stage = STAGE_WAITING;
        secret_bits_want(request->secrets, on_settled);
    } else {
        allow(request, &facts, &verdict);
    }
}

static void settle(struct inspected_request *request, uint64_t secret, const char *failure)
{
    if (request->stage != STAGE_WAITING || !(request->secrets & secret))
        return;
    if (!failure) {
        decide(request);
        return;
    }
    autofree char *reason =
        xasprintf("$%s has no value: %s", secret_bits_first(secret)->name, failure);
    secret_bits_refused(secret, request->connection->host);
    refuse(request, (struct event){.reason = reason});
}

static void on_settled(uint64_t secret, const char *failure)
{
    for (uint32_t id = 0; id < connections.owners.count; id++) {
        struct inspected_connection *connection = ids_owner(&connections, id);

        for (size_t i = 0; connection && i < connection->requests.count; i++)
            settle(connection->requests.items[i], secret, failure);
    }
}

/* A request is logged with its response. So that few are lost, none passes a log that is stuck. */
static void on_log_synced(struct receipt *receipt, bool written)
{
    struct inspected_request *request = CONTAINER_OF(receipt, struct inspected_request, receipt);

    request->log_works = written;
    decide(request);
}

static void take_request(struct inspected_request *request, const struct inspector_message *message)
{
    if (*message->texts[0])
        request->method = xstrndup(message->texts[0], INSPECTOR_METHOD_LIMIT);
    if (*message->texts[1])
        request->path = xstrndup(message->texts[1], INSPECTOR_PATH_LIMIT);
    request->loosened = xstrdup(message->texts[2]);
    request->secrets = message->secrets;
    request->credentials = message->credentials;
    request->issuers = message->issuers;
    request->flags = message->flags;
}

static void take_refusal(struct inspected_request *request, const struct inspector_message *message)
{
    const char *detail = message->texts[2];
    autofree char *reason = message->fault == INSPECTOR_FILTERED
                                ? xstrndup(detail, 256)
                                : xasprintf("%s%s%.256s", inspector_fault_text(message->fault),
                                            *detail ? ": " : "", detail);

    /* Otherwise it is the body of the request in flight that was refused. */
    if (request->stage == STAGE_IDLE)
        take_request(request, message);
    conclude(request, message->status, (struct event){.refused = true, .reason = reason});
}

/* Adds the request if it is new. NULL if there is no room for it. */
static struct inspected_request *request_of(struct inspected_connection *connection, uint64_t id)
{
    vec_each (request, &connection->requests)
        if ((*request)->id == id)
            return *request;
    if (connection->requests.count > INSPECTOR_STREAMS)
        return NULL;
    struct inspected_request *request = xcalloc(1, sizeof(*request));
    *request = (struct inspected_request){.id = id, .connection = connection};
    return vec_push(&connection->requests, request);
}

static void close_request(struct inspected_request *request)
{
    struct inspected_connection *connection = request->connection;
    struct inspected_request **place = connection->requests.items;

    if (request->stage != STAGE_IDLE)
        conclude(request, 0,
                 (struct event){.refused = request->stage != STAGE_SENT,
                                .reason = request->id == connection->id
                                              ? "the connection ended first"
                                              : "the stream ended first"});
    while (*place != request)
        place++;
    *place = connection->requests.items[--connection->requests.count];
    free(request);
}

static void close_connection(struct inspected_connection *connection, enum inspector_fault fault,
                             uint64_t sent)
{
    while (connection->requests.count > 0)
        close_request(connection->requests.items[0]);
    connection->owner->closed(connection->owner, fault, sent);
    ids_release(&connections, connection->id);
    free(connection->requests.items);
    free(connection->host);
    free(connection);
}

bool inspect_requests_receive(const struct inspector_message *message)
{
    struct inspected_connection *connection =
        ids_owner(&connections, inspector_connection_of(message->id));

    if (message->type == INSPECTOR_PROGRESS) {
        drain_progress();
        return true;
    }
    struct inspected_request *request = connection ? request_of(connection, message->id) : NULL;
    if (!request)
        return false;
    if (message->type == INSPECTOR_REQUEST && request->stage == STAGE_IDLE && *message->texts[0] &&
        *message->texts[1]) {
        take_request(request, message);
        request->stage = STAGE_SYNCING;
        request->receipt.done = on_log_synced;
        log_sync(&request->receipt);
    } else if (message->type == INSPECTOR_RESPONSE && request->stage == STAGE_SENT) {
        conclude(request, message->status,
                 (struct event){.reason = inspector_fault_text(message->fault)});
    } else if (message->type == INSPECTOR_NOTE && request->choice.noted) {
        return request->choice.noted(&request->choice, message);
    } else if (message->type == INSPECTOR_REFUSED && message->fault != INSPECTOR_NO_FAULT) {
        take_refusal(request, message);
    } else if (message->type == INSPECTOR_RESET) {
        connection->owner->reset(connection->owner);
    } else if (message->type == INSPECTOR_CLOSED && request->id != connection->id) {
        close_request(request);
    } else if (message->type == INSPECTOR_CLOSED) {
        close_connection(connection, message->fault, message->sent);
    } else {
        return false;
    }
    return true;
}

bool inspect_requests_any_open(void)
{
    return ids_in_use(&connections) > 0;
}

void inspect_requests_close_all(void)
{
    for (uint32_t id = 0; id < connections.owners.count; id++)
        if (ids_owner(&connections, id))
            close_connection(ids_owner(&connections, id), INSPECTOR_UNDELIVERED, 0);
}
