/* SPDX-License-Identifier: MIT */
#include "policy/clauses.h"

#include <stdlib.h>
#include <string.h>

#include "policy/values.h"

struct clauses clauses_split(const char *value)
{
    static const char *const keywords[CLAUSE_COUNT] = {"",          " as ",    " with ", " key ",
                                                       " headers ", " each ",  " if ",   " unless ",
                                                       " is ",      " is-not "};
    struct clauses clauses = {.head = xstrdup(value)};

    for (size_t i = CLAUSE_COUNT; i-- > 0;) {
        char *at = strstr(clauses.head, keywords[i]);

        if (at)
            values_split_words(at + strlen(keywords[i]), &clauses.words[i]);
        if (at && i != CLAUSE_HEAD)
            *at = '\0';
    }
    string_trim(clauses.head);
    return clauses;
}

void clauses_free(struct clauses *clauses)
{
    free(clauses->head);
    for (size_t i = 0; i < CLAUSE_COUNT; i++)
        strings_free(&clauses->words[i]);
}
