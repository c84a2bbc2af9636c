/* SPDX-License-Identifier: MIT */
/* Something that happened in a run. emit.h hands it to the log and to the other sinks. */
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "policy/rule.h"

/* docs/log.md lists each kind's fields. */
enum event_kind {
    EVENT_START,
    EVENT_DNS,
    EVENT_CONNECT,
    EVENT_RETRY,
    EVENT_CLOSE,
    EVENT_REQUEST,
    EVENT_PUSH,
    EVENT_INBOUND,
    EVENT_DESKTOP,
    EVENT_SECRET,
    EVENT_GUARD,
    EVENT_POLICY,
    EVENT_LIMIT,
    EVENT_EXIT,
    EVENT_TROUBLE, /* a fault outside the box that the user must hear of; it has no log line */
};

/* An event owns only `fields`. The box may have chosen any of its strings, and any may be NULL. */
struct event {
    enum event_kind kind;
    struct text fields;  /* JSON members that only the log needs */
    const char *subject; /* a request's "METHOD URL", a change of policy, or a trouble's message */
    bool logged;         /* log_commit() has already written it */

    /* The rest describes a lookup, a connection or a request. */
    const char *host;
    const struct address *address;
    uint16_t port;
    bool udp;
    const char *via;   /* the name that was dialled, where `host` was only claimed */
    const char *proxy; /* the upstream proxy's label */
    const char *comm;  /* the program that the hook refused, and its `pid` */
    pid_t pid;
    uint64_t bytes_out;
    uint64_t bytes_in;

    bool refused;
    bool muted;              /* only the box and the log are told of the refusal */
    bool unseen_by_box;      /* it would tell the box something about the host */
    uint64_t unknown;        /* if not 0, it stands for so many refusals whose details were lost */
    const char *reason;      /* for the refusal or the failure */
    const struct rule *rule; /* the rule that decided */
    const char *option;      /* "allow" or "allow-private", which with `fix` would allow it */
    const char *fix;
};

/* Each adds `,"key":value` to a JSON object that is being written. A NULL string is null. */
void field_string(struct text *object, const char *key, const char *value);
void field_number(struct text *object, const char *key, uint64_t value);
void field_flag(struct text *object, const char *key, bool value);
void field_strings(struct text *object, const char *key, char *const *items); /* NULL ends them */

const char *event_name(enum event_kind kind);
/* Adds the fields of the event's log line, except `pid`. */
void event_add_fields(const struct event *event, struct text *line);
/* What the event is about, such as "example.com:22", as event_excerpt() returns it. */
char *event_subject(const struct event *event);
/* A copy of `string` that is short enough to show, and escaped. The caller owns it. */
char *event_excerpt(const char *string);
