/* SPDX-License-Identifier: MIT */
/* Finds the tokens and the accounts in a JSON login, by a profile's rules. Pure functions. */
#pragma once

#include <jansson.h>

#include "proto/login_proto.h"

/* It borrows its strings from the request. */
struct login_layout {
    VEC(struct login_rule) rules;
    VEC(struct login_oauth) oauth;
    strings pins;
    const char *file;
    int64_t now_ms;
};

#define autolayout __attribute__((cleanup(login_layout_free)))

void login_layout_take(struct login_layout *layout, struct reader *request);
void login_layout_free(struct login_layout *layout);

/* A value in a login. The root has no parent, and an empty name. */
struct login_node {
    const char *name; /* dotted */
    json_t *value;
    json_t *parent;
    json_t *twin; /* what another login has in the same place, or NULL */
};

typedef void login_visitor(const struct login_node *node, void *context);

/* Visits a node and all beneath it. The visitor may change a string in place. */
void login_layout_walk(struct login_node node, login_visitor *visit, void *context);
/* The dotted name of a child. The caller owns it. */
char *login_layout_name(const char *parent, const char *key);

/* Whether the node is text that a box must not see. */
bool login_layout_is_token(const struct login_layout *layout, const struct login_node *node);
/* Whether a token endpoint gives or takes the field. */
bool login_layout_is_oauth(const struct login_layout *layout, const char *name);
/* Whether a token can be sent in a header, and in a message between agentjail's processes. */
bool login_layout_is_sendable(const json_t *token);
/* The same for every run, so that boxes that share a home agree. The caller owns it. */
char *login_layout_placeholder(const struct login_layout *layout, const char *name);
/* The object in which an account keeps a role, and the `key` there; NULL if it has no such role. */
json_t *login_layout_holder(const struct login_oauth *oauth, enum login_role role, json_t *root,
                            json_t *entry, const char **key);

/* NULL unless the text is a JSON object. */
json_t *login_layout_parse(const struct text *contents);
/* Adds a login as text, indented if `like` is. */
void login_layout_dump(const json_t *login, const struct text *like, struct text *out);
