/* SPDX-License-Identifier: MIT */
/* One egress rule, and the grammar in which people write them. Pure: no system calls. */
#pragma once

#include "base/address.h"
#include "base/ports.h"
#include "base/report.h"

/* In a rule's list of methods: a POST whose body is a GraphQL query. */
#define RULE_GRAPHQL_QUERY "GRAPHQL-QUERY"
/* The method of a request that stands for such a POST. No client can send it, for its space. */
#define RULE_POSTED_QUERY "POST query"

enum rule_effect {
    RULE_ALLOW,
    RULE_ALLOW_PRIVATE,
    RULE_DENY,
    RULE_MUTE, /* decides nothing, and keeps a refusal out of the summary */
};

enum rule_target {
    RULE_NAME,
    RULE_SUBDOMAINS,
    RULE_ANY_NAME,
    RULE_NETWORK,
    RULE_LOCALHOST,
};

enum rule_scheme {
    RULE_BY_PORT, /* for a name, TLS on 443 and HTTP on 80; otherwise unread bytes */
    RULE_TCP,
    RULE_HTTP,
    RULE_HTTPS,
};

struct rule {
    enum rule_effect effect;
    enum rule_target target;
    enum rule_scheme scheme;
    char *name; /* for RULE_NAME, and for RULE_SUBDOMAINS without "*." */
    struct address network;
    unsigned prefix;
    ports ports;
    char *methods;      /* "GET,HEAD", or NULL for all */
    char *path;         /* set for a request rule: a pattern in which "*" is any text */
    char *loosened;     /* that pattern, as urlpath_loosen() gives it */
    char *text;         /* the canonical spelling */
    const char *origin; /* borrowed; the parser leaves it NULL */
};

/* A request, with its path as urlpath_normalize() and as urlpath_loosen() give it. */
struct rule_request {
    const char *method;
    const char *path;
    const char *loosened;
};

/* Splits "a.example:22,443, GET,HEAD https://b.example/x" into its rules, as text. */
bool rule_split(const char *list, strings *rules, struct error *error);
/* Parses one rule. On success the caller owns it. */
struct rule *rule_parse(const char *text, enum rule_effect effect, struct error *error);
void rule_free(struct rule *rule);

bool rule_allows(const struct rule *rule);
/*
 * Servers differ in how they read a path. A denial covers a request if it matches any reading, and
 * another rule only if it matches all. A rule without a path covers every request.
 */
bool rule_covers_request(const struct rule *rule, const struct rule_request *request);
/* Whether a resolver would take `name` for an address, as it does "127.1" and "0x7f000001". */
bool rule_name_is_numeric(const char *name);
