/* SPDX-License-Identifier: MIT */
#include "supervisor/events/event.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_EXCERPT = 600,
};

enum {
    HAS_VERDICT = 1 << 0,
    HAS_HOST = 1 << 1,
    HAS_ADDRESS = 1 << 2,
    HAS_PORT = 1 << 3,
};

static const struct {
    const char *name;
    unsigned has;
} kinds[] = {
    [EVENT_START] = {"start", 0},
    [EVENT_DNS] = {"dns", HAS_VERDICT | HAS_HOST},
    [EVENT_CONNECT] = {"connect", HAS_VERDICT | HAS_HOST | HAS_ADDRESS | HAS_PORT},
    [EVENT_RETRY] = {"retry", HAS_HOST | HAS_ADDRESS | HAS_PORT},
    [EVENT_CLOSE] = {"close", HAS_HOST | HAS_ADDRESS | HAS_PORT},
    [EVENT_REQUEST] = {"request", HAS_VERDICT | HAS_HOST | HAS_PORT},
    [EVENT_PUSH] = {"push", HAS_VERDICT | HAS_HOST | HAS_PORT},
    [EVENT_INBOUND] = {"inbound", 0},
    [EVENT_DESKTOP] = {"desktop", 0},
    [EVENT_SECRET] = {"secret", 0},
    [EVENT_GUARD] = {"guard", 0},
    [EVENT_POLICY] = {"policy", 0},
    [EVENT_LIMIT] = {"limit", 0},
    [EVENT_EXIT] = {"exit", 0},
    [EVENT_TROUBLE] = {"trouble", 0},
};

void field_string(struct text *object, const char *key, const char *value)
{
    text_add(object, ",\"");
    text_add(object, key);
    text_add(object, "\":");
    text_add_json(object, value);
}

void field_number(struct text *object, const char *key, uint64_t value)
{
    text_printf(object, ",\"%s\":%" PRIu64, key, value);
}

void field_flag(struct text *object, const char *key, bool value)
{
    text_printf(object, ",\"%s\":%s", key, value ? "true" : "false");
}

void field_strings(struct text *object, const char *key, char *const *items)
{
    text_printf(object, ",\"%s\":[", key);
    for (size_t i = 0; items && items[i]; i++) {
        text_add(object, i == 0 ? "" : ",");
        text_add_json(object, items[i]);
    }
    text_add(object, "]");
}

static void field_if_set(struct text *object, const char *key, const char *value)
{
    if (value)
        field_string(object, key, value);
}

const char *event_name(enum event_kind kind)
{
    return kinds[kind].name;
}

static const char *rule_text(const struct event *event)
{
    if (event->rule)
        return event->rule->text;
    /* Only the user's answer allows a lookup or a connection that no rule allows. */
    if (!event->refused && (event->kind == EVENT_DNS || event->kind == EVENT_CONNECT))
        return "--ask";
    return NULL;
}

void event_add_fields(const struct event *event, struct text *line)
{
    unsigned has = kinds[event->kind].has;

    if (has & HAS_VERDICT)
        field_string(line, "verdict", event->refused ? "deny" : "allow");
    if (has & HAS_HOST)
        field_string(line, "host", event->host);
    if (has & HAS_ADDRESS)
        field_string(line, "address", event->address ? address_format(*event->address).text : NULL);
    if (has & HAS_PORT)
        field_number(line, "port", event->port);
    if (event->kind == EVENT_CONNECT) {
        field_string(line, "protocol", event->udp ? "udp" : "tcp");
        field_string(line, "layer", event->comm ? "bpf" : "gateway");
    } else if (event->kind == EVENT_CLOSE) {
        field_number(line, "bytes_out", event->bytes_out);
        field_number(line, "bytes_in", event->bytes_in);
    } else if (event->kind == EVENT_POLICY) {
        field_string(line, "change", event->subject);
    }
    text_add(line, text_string(&event->fields));
    field_if_set(line, event->kind == EVENT_CLOSE ? "error" : "reason", event->reason);
    field_if_set(line, "rule", rule_text(event));
    field_if_set(line, "via", event->via);
    field_if_set(line, "proxy", event->proxy);
    /* A box that gave a false name gets no suggestion to loosen the policy. */
    if (event->fix && !event->via) {
        autofree char *suggestion = xasprintf("%s = %s", event->option, event->fix);
        field_string(line, "suggest", suggestion);
    }
    if (event->muted)
        field_flag(line, "muted", true);
    field_if_set(line, "comm", event->comm);
}

char *event_excerpt(const char *string)
{
    autofree char *cut = xstrndup(string, strnlen(string, MAX_EXCERPT));

    return string_escaped(cut);
}

char *event_subject(const struct event *event)
{
    autotext struct text subject = {0};

    if (event->subject || event->kind == EVENT_DNS)
        return event_excerpt(event->subject ?: event->host);
    if (event->host || !event->address)
        text_add(&subject, event->host ?: "?");
    else
        text_printf(&subject, address_is_v4(*event->address) ? "%s" : "[%s]",
                    address_format(*event->address).text);
    text_printf(&subject, ":%u%s", event->port, event->udp ? "/udp" : "");
    return event_excerpt(subject.data);
}
