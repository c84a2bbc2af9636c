/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect_filters.h"

static VEC(filter_chooser *) choosers;

void inspect_filters_add(filter_chooser *chooser)
{
    vec_push(&choosers, chooser);
}

void inspect_filters_choose(const struct request_facts *facts,
                            const struct request_verdict *verdict, struct filter_choice *choice)
{
    vec_each (chooser, &choosers)
        if ((*chooser)(facts, verdict, choice))
            break;
    if (!verdict->only_queries || choice->refusal)
        return;
    if (choice->filter)
        choice->refusal = "only GraphQL queries are allowed here";
    else
        choice->filter = INSPECTOR_FILTER_GRAPHQL;
}
