/* SPDX-License-Identifier: MIT */
#include "tools/perimeter/perimeter.h"

#include "policy/options.h"

void perimeter_add(struct perimeter *perimeter, enum section section, struct fact fact)
{
    fact.origin = fact.origin ? fact.origin : "built in";
    vec_push(&perimeter->sections[section], fact);
}

const char *perimeter_origin(const struct perimeter *perimeter, const char *option)
{
    const char *origin = NULL;

    vec_each (line, &perimeter->plan->policy->lines)
        if (string_equal(line->option->name, option))
            origin = line->origin;
    return origin;
}
