/* SPDX-License-Identifier: MIT */
/* What a profile says about a login file's tokens. With any of it, the login is brokered. */
#pragma once

#include "policy/secret.h"
#include "proto/login_proto.h"

struct login_endpoint {
    struct login_oauth oauth;
    strings words;           /* of the line; `oauth` points into them */
    struct ruleset requests; /* empty if the login itself names the host or the entry */
};

/* It lasts as long as the process. */
struct login_spec {
    const char *path; /* as the "login" line has it */
    const char *origin;
    VEC(struct login_rule) rules;
    VEC(struct login_endpoint) endpoints;
    strings locks;        /* the agent's own, each a folder that its holder makes */
    char *keychain_hosts; /* set if the file is Gemini CLI's encrypted one, which is only read */
    /* Only its hosts are used. They are inspected from the start, as a sign-in may come later. */
    struct secret reach;
};

/* For the table of options. Each adds to the last "login" line, and does nothing without one. */
value_parser login_spec_token;
value_parser login_spec_show;
value_parser login_spec_oauth;
value_parser login_spec_lock;
value_parser login_spec_keychain;

/* The spec for the login that the host keeps at the canonical path `real`, or NULL. */
struct login_spec *login_spec_find(const struct policy *policy, const char *real);
/* Adds the records with which a request to the scanner begins. `spec` may be NULL. */
void login_spec_describe(const struct policy *policy, const struct login_spec *spec,
                         struct text *request);
/* Has `requests` match what is posted to a token endpoint, and has its host inspected. */
bool login_spec_add_endpoint(struct login_spec *spec, const char *url, struct ruleset *requests,
                             struct error *error);
/* Adds a token's hosts, which may be "$VARIABLE" too, to `hosts`, and has them inspected. */
bool login_spec_add_hosts(const struct policy *policy, struct login_spec *spec, const char *list,
                          struct ruleset *hosts, struct error *error);
