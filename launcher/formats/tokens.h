/* SPDX-License-Identifier: MIT */
/* Finds the tokens in a .env file or a file of settings, as ranges of its bytes. Pure. */
#pragma once

#include "base/memory.h"

enum {
    TOKENS_MAX_FOUND = 1024,
};

/* A token either starts with `text`, or is the value of a variable called `text`. */
struct token_pattern {
    const char *text;
    bool is_name;
    size_t least; /* characters after the prefix, or in the value */
};

enum token_syntax {
    TOKENS_BY_SHAPE, /* only what a pattern matches. A line's tokens depend on that line alone. */
    /* In these two, a value whose name says that it is a credential counts as well. */
    TOKENS_VARIABLES, /* NAME=VALUE lines */
    TOKENS_SETTINGS,  /* JSON, with or without comments, or TOML */
};

struct token {
    size_t start;
    size_t end;
    size_t pattern;     /* its position plus one, or 0 */
    char *name;         /* the variable or the setting */
    char *site;         /* "SCHEME://HOST[:PORT]" of the URL that the file gives for it, or NULL */
    bool not_in_header; /* it is sent in some other way, or is spelled with escapes */
};

typedef VEC(struct token) tokens;

/* Fills `found`, in order and without overlaps. False past TOKENS_MAX_FOUND. */
bool tokens_find(const char *bytes, size_t length, enum token_syntax syntax,
                 const struct token_pattern *patterns, size_t count, tokens *found);
void tokens_free(tokens *found);
