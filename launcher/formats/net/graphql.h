/* SPDX-License-Identifier: MIT */
/*
 * Tells whether a GraphQL document only reads. Pure, and linear in the length.
 *
 * It follows the tokens and the brackets as far as is needed to find the start of each definition.
 * The rest of the grammar is left to the server. Whatever two servers might split into different
 * tokens is malformed.
 */
#pragma once

#include <stddef.h>

enum {
    GRAPHQL_MAX_DEPTH = 256,
    GRAPHQL_NAME_SIZE = 64,
};

enum graphql_kind {
    GRAPHQL_QUERIES, /* one or more, and any fragments */
    GRAPHQL_MUTATION,
    GRAPHQL_SUBSCRIPTION,
    GRAPHQL_MALFORMED,
};

struct graphql_document {
    enum graphql_kind kind;        /* of the first definition that is no query or fragment */
    char field[GRAPHQL_NAME_SIZE]; /* the first name in that definition's selection, or empty */
};

struct graphql_document graphql_classify(const char *text, size_t length);
