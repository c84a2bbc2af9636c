#include "supervisor/inspect/inspect_requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/ids.h"
#include "supervisor/egress/drain.h"
#include "supervisor/events/log.h"
#include "supervisor/events/summary.h"
#include "supervisor/inspect/inspect_link.h"
#include "supervisor/inspect/inspect_secrets.h"

enum {
    STATUS_FORBIDDEN = 403,
};

enum stage {
    STAGE_IDLE,
    STAGE_WAITING, /* for the value of a secret */
    STAGE_SENT,
};

struct connection {
    uint32_t id;
    struct inspected *owner;
    const struct ruleset *rules;
    struct destination to;
    char *host; /* the name, or the address as a URL has it */
    enum gateway_check check;
    bool granted; /* by an answer to --ask, so that it needs no allow rule */

    enum stage stage;
    char *method;
    char *path;
    char *loosened;
    uint64_t secrets;
    uint64_t credentials;
    unsigned flags;
};

/* Why a request is refused, or got no response. Any member may be empty. */
struct objection {
    const char *reason;
    const struct rule *rule; /* that denies it */
    const char *remedy;      /* the rule that would allow it */
    bool muted;
};

static struct ids connections;
static bool log_is_failing;

void inspect_requests_open(const struct ruleset *rules, struct destination to,
                           const struct verdict *verdict, struct inspected *owner)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct connection){.owner = owner,
                                      .rules = rules,
                                      .to = to,
                                      .check = verdict->check,
                                      .granted = !verdict->rule};
    if (to.name)
        connection->to.name = connection->host = xstrdup(to.name);
    else if (address_classify(to.address) == ADDRESS_LOOPBACK)
        connection->host = xstrdup("localhost");
    else
        connection->host =
            xasprintf(address_is_v4(to.address) ? "%s" : "[%s]", address_format(to.address).text);
    owner->id = connection->id = ids_take(&connections, connection);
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

/* Logs the request, and forgets it. A status of 0 is none. */
static void conclude(struct connection *connection, bool allowed, unsigned status,
                     struct objection objection)
{
    struct text line = log_begin("request");

    log_string(&line, "verdict", allowed ? "allow" : "deny");
    log_string(&line, "host", connection->host);
    log_number(&line, "port", connection->to.port);
    log_string(&line, "method", connection->method);
    log_string(&line, "path", connection->path);
    if (status > 0)
        log_number(&line, "status", status);
    else
        log_string(&line, "status", NULL);
    if (objection.reason)
        log_string(&line, "reason", objection.reason);
    if (objection.rule)
        log_string(&line, "rule", objection.rule->text);
    if (objection.remedy) {
        autofree char *suggestion = xasprintf("allow = %s", objection.remedy);
        log_string(&line, "suggest", suggestion);
    }
    if (objection.muted)
        log_flag(&line, "muted", true);
    log_is_failing = !log_commit(&line);

    connection->stage = STAGE_IDLE;
    release_memory(&connection->method);
    release_memory(&connection->path);
    release_memory(&connection->loosened);
}

/* "METHOD URL", or as much of it as is known. */
static char *describe(const struct connection *connection)
{
    bool tls = connection->check == GATEWAY_CHECK_TLS;
    struct text text = {0};

    if (connection->method)
        text_printf(&text, "%s ", connection->method);
    text_printf(&text, "%s://%s", tls ? "https" : "http", connection->host);
    if (connection->to.port != (tls ? 443 : 80))
        text_printf(&text, ":%u", connection->to.port);
    if (connection->path && connection->path[0] == '/')
        text_add(&text, connection->path);
    return text_take(&text);
}

static void record_refusal(struct connection *connection, unsigned status,
                           struct objection objection)
{
    autofree char *what = describe(connection);

    summary_add(&(struct summary_item){.subject = what,
                                       .reason = objection.reason,
                                       .rule = objection.rule,
                                       .option = "allow",
                                       .fix = objection.remedy,
                                       .muted = objection.muted});
    conclude(connection, false, status, objection);
}

static void refuse(struct connection *connection, struct objection objection)
{
    autofree char *what = describe(connection);
    autotext struct text text = {0};

    text_printf(&text, "%s\n  %s", objection.reason, what);
    if (objection.rule)
        text_printf(&text, "\n  deny = %s", objection.rule->text);
    if (objection.remedy) {
        text_add(&text, "\n  fix: ask the user to add --allow ");
        text_add_shell(&text, objection.remedy);
    }
    record_refusal(connection, STATUS_FORBIDDEN, objection);
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_VERDICT,
                                                  .id = connection->id,
                                                  .status = STATUS_FORBIDDEN,
                                                  .texts = {text.data}},
                      NULL);
}

/* The box chose the path, so it is offered only if it reads back as one rule without a wildcard. */
static char *remedy_for(const struct connection *connection)
{
    autofree char *what = describe(connection);
    strings parts = {0};
    struct error error;
    bool is_one = !strchr(what, '*') && rule_split(what, &parts, &error) && parts.count == 1 &&
                  string_equal(parts.items[0], what);
    struct rule *rule = is_one ? rule_parse(what, RULE_ALLOW, &error) : NULL;
    char *remedy = rule ? xstrdup(rule->text) : NULL;

    strings_free(&parts);
    if (rule)
        rule_free(rule);
    return remedy;
}

/* Each of these two refuses the request, or returns true. */
static bool satisfies_rules(struct connection *connection, bool ruled)
{
    struct rule_request request = {connection->method, connection->path, connection->loosened};
    struct verdict verdict = ruleset_decide_request(connection->rules, connection->to, &request);

    if (!verdict.allowed && verdict.rule) {
        refuse(connection,
               (struct objection){"denied by a rule", verdict.rule, NULL, verdict.muted});
    } else if (ruled && (connection->flags & INSPECTOR_AMBIGUOUS)) {
        refuse(connection,
               (struct objection){.reason = "a server could read another method or path in it"});
    } else if (!verdict.allowed && !connection->granted) {
        autofree char *remedy = remedy_for(connection);
        refuse(connection, (struct objection){"not on the allowlist", NULL, remedy, verdict.muted});
    } else {
        return true;
    }
    return false;
}

static bool has_own_credentials(struct connection *connection, uint64_t guarded, uint64_t usable)
{
    uint64_t misplaced = connection->credentials & ~usable;
    bool foreign = ((connection->flags & INSPECTOR_FOREIGN) && !inspect_secrets_share(guarded)) ||
                   (misplaced & ~guarded);

    if (!guarded || !(foreign || misplaced))
        return true;
    autofree char *reason =
        foreign ? xasprintf("its credential is not $%s, which this run provides for the host",
                            inspect_secrets_first(guarded)->name)
                : xasprintf("$%s is not sent to this port, or without TLS",
                            inspect_secrets_first(misplaced)->name);
    inspect_secrets_refused(foreign ? guarded : misplaced, connection->host);
    refuse(connection, (struct objection){.reason = reason});
    return false;
}

static void on_settled(uint64_t secret, const char *failure);

static void judge(struct connection *connection)
{
    bool ruled = ruleset_decide(connection->rules, connection->to).per_request;
    uint64_t guarded = inspect_secrets_of(connection->to);
    uint64_t usable = inspect_secrets_for(connection->to, connection->check);

    if (!satisfies_rules(connection, ruled) || !has_own_credentials(connection, guarded, usable))
        return;
    connection->secrets &= usable;
    if (log_is_failing) {
        refuse(connection, (struct objection){.reason = "the log cannot be written"});
    } else if (inspect_secrets_missing(connection->secrets)) {
        connection->stage = STAGE_WAITING;
        inspect_secrets_want(connection->secrets, on_settled);
    } else {
        connection->stage = STAGE_SENT;
        inspect_link_send(&(struct inspector_message){.type = INSPECTOR_VERDICT,
                                                      .id = connection->id,
                                                      .secrets = connection->secrets,
                                                      .guarded = guarded,
                                                      .flags = ruled ? INSPECTOR_RULED : 0},
                          NULL);
        inspect_secrets_used(connection->secrets, connection->host);
    }
}

static void on_settled(uint64_t secret, const char *failure)
{
    for (uint32_t id = 0; id < connections.owners.count; id++) {
        struct connection *connection = ids_owner(&connections, id);

        if (!connection || connection->stage != STAGE_WAITING || !(connection->secrets & secret))
            continue;
        if (!failure) {
            judge(connection);
            continue;
        }
        autofree char *reason =
            xasprintf("$%s has no value: %s", inspect_secrets_first(secret)->name, failure);
        inspect_secrets_refused(secret, connection->host);
        refuse(connection, (struct objection){.reason = reason});
    }
}

static void take_request(struct connection *connection, const struct inspector_message *parcel)
{
    if (*parcel->texts[0])
        connection->method = xstrndup(parcel->texts[0], INSPECTOR_METHOD_LIMIT);
    if (*parcel->texts[1])
        connection->path = xstrndup(parcel->texts[1], INSPECTOR_PATH_LIMIT);
    connection->loosened = xstrdup(parcel->texts[2]);
    connection->secrets = parcel->secrets;
    connection->credentials = parcel->credentials;
    connection->flags = parcel->flags;
}

static void take_refusal(struct connection *connection, const struct inspector_message *parcel)
{
    const char *detail = parcel->texts[2];
    autofree char *reason =
        xasprintf("%s%s%.256s", inspector_fault_text(parcel->fault), *detail ? ": " : "", detail);

    /* Otherwise it is the body of the request in flight that was refused. */
    if (connection->stage == STAGE_IDLE)
        take_request(connection, parcel);
    record_refusal(connection, parcel->status, (struct objection){.reason = reason});
}

static void close_connection(struct connection *connection, enum inspector_fault fault,
                             uint64_t sent)
{
    if (connection->stage != STAGE_IDLE)
        conclude(connection, connection->stage == STAGE_SENT, 0,
                 (struct objection){.reason = "the connection ended first"});
    connection->owner->closed(connection->owner, fault, sent);
    ids_release(&connections, connection->id);
    free(connection->host);
    free(connection);
}

bool inspect_requests_receive(const struct inspector_message *parcel)
{
    struct connection *connection = ids_owner(&connections, parcel->id);

    if (parcel->type == INSPECTOR_PROGRESS) {
        drain_progress();
        return true;
    }
    if (!connection)
        return false;
    if (parcel->type == INSPECTOR_REQUEST && connection->stage == STAGE_IDLE && *parcel->texts[0] &&
        *parcel->texts[1]) {
        take_request(connection, parcel);
        judge(connection);
    } else if (parcel->type == INSPECTOR_RESPONSE && connection->stage == STAGE_SENT) {
        conclude(connection, true, parcel->status,
                 (struct objection){.reason = inspector_fault_text(parcel->fault)});
    } else if (parcel->type == INSPECTOR_REFUSED && parcel->fault != INSPECTOR_NO_FAULT) {
        take_refusal(connection, parcel);
    } else if (parcel->type == INSPECTOR_CLOSED) {
        close_connection(connection, parcel->fault, parcel->sent);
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
