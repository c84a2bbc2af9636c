/* SPDX-License-Identifier: MIT */
/* Cuts the value of a profile's line at its keywords, such as "FILE as jsonc with --settings". */
#pragma once

#include "base/text.h"

/* A line has them in this order. */
enum clause {
    CLAUSE_HEAD,
    CLAUSE_AS,
    CLAUSE_WITH,
    CLAUSE_KEY,
    CLAUSE_HEADERS,
    CLAUSE_EACH,
    CLAUSE_IF,
    CLAUSE_UNLESS,
    CLAUSE_IS,
    CLAUSE_IS_NOT,
    CLAUSE_COUNT,
};

struct clauses {
    char *head; /* all that comes before the first keyword */
    strings words[CLAUSE_COUNT];
};

#define autoclauses __attribute__((cleanup(clauses_free)))

struct clauses clauses_split(const char *value);
void clauses_free(struct clauses *clauses);
