/* SPDX-License-Identifier: MIT */
/*
 * What the readers for npm, pnpm, Yarn and Bun share. These tools use the same registries, and all
 * but Yarn 2 and later read npm's files, so one preset serves them all.
 */
#pragma once

#include "registry/carry.h"

/* A file that is carried, or the variables of one tool. */
struct node_source {
    const char *path;      /* spelt as in a policy; NULL for variables */
    struct text *contents; /* NULL for variables, and if there is no such file */
    settings settings;     /* with references to variables filled in */
    settings names;        /* for variables: each setting's key, with the variable's name */
};

#define autosource __attribute__((cleanup(node_source_free)))

struct node {
    struct discovery *discovery;
    strings registries;
    /* Credentials that name no host, or no scheme: "PLACE:FIELD" or "FIELD", as in an npmrc. */
    settings logins;
    char *registry; /* npm's, if the user set one */
    char *ca_file;
    bool other_default; /* a tool other than npm has a default registry of the user's */
};

void node_source_free(struct node_source *source);
/* Each carries the file, and reads it into `source`. */
void node_read_npmrc(struct node *node, const char *path, const char *place,
                     struct node_source *source);
void node_read_yaml(struct node *node, const char *path, struct node_source *source);
/* Fills in each ${NAME}. */
void node_expand(settings *list);
/* Carries the variables that start with `prefix`. As a key, "A_B" is "a-b". */
void node_read_variables(struct node *node, const char *prefix, struct node_source *source);
/* Keeps a setting out of the box. */
void node_omit(struct node *node, struct node_source *source, const char *key);

/* Whether the last part of `key` is `name`, which is in lower case, in any tool's spelling. */
bool node_key_is(const char *key, const char *name);
/* Allows reading from a registry, and brokers the login in its URL. */
void node_add_registry(struct node *node, const char *url);
/* Brokers "USER:PASSWORD", or its Base64, to the host of `url`. */
void node_add_basic(struct node *node, const char *login, const char *url);
/* Takes the registries and the credentials from settings that are named as in an npmrc. */
void node_take_npmrc(struct node *node, struct node_source *source);
/* Deals with the settings that name something on the host: proxies, CAs, caches and scripts. */
void node_adapt(struct node *node, struct node_source *source);

/* The readers. Each of the others follows npm's. */
void node_discover_bun(struct node *node);
void node_discover_pnpm(struct node *node, struct node_source *npmrc);
/* Returns Yarn's built-in registry if it is in use, which the caller owns; or NULL. */
char *node_discover_yarn(struct node *node);
