/* SPDX-License-Identifier: MIT */
#include "policy/policy.h"

#include "base/path.h"
#include "base/text.h"

const struct line *policy_last_line(const lines *lists, size_t count, const char *name)
{
    const struct line *found = NULL;

    for (size_t i = 0; i < count; i++)
        vec_each (line, &lists[i])
            if (string_equal(line->option->name, name))
                found = line;
    return found;
}

const char *policy_argument(const struct arguments *arguments, const char *name)
{
    const struct line *line = policy_last_line(&arguments->lines, 1, name);

    return line ? line->value : NULL;
}

char *policy_real_path(const struct policy *policy, const char *path)
{
    const struct policy_path *move = NULL;

    vec_each (item, &policy->paths)
        if (item->kind == PATH_LOCATED_AT && path_within(path, item->path))
            move = item;
    return move ? path_join(move->condition, path_relative(path, move->path)) : xstrdup(path);
}
