/* SPDX-License-Identifier: MIT */
#include "policy/from.h"

#include <string.h>

#include "base/text.h"

bool from_declare(struct policy *policy, const struct line *line, struct error *error)
{
    policy->review = true;
    return !line->value[strspn(line->value, NAME_LETTERS "-")] ||
           error_set(error, "expected a run's id or \"last\", not \"%s\"", line->value);
}
