#include "policy/agent.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/places.h"

#define BLANKS " \t"

bool agent_arguments(struct policy *policy, const struct line *line, struct error *error)
{
    strings words = {0};
    const char *rest = line->value;

    (void)error;
    if (!policy->command || !string_equal(path_name(*policy->command), policy->profile))
        return true;
    vec_push(&words, *policy->command);
    for (size_t length; *(rest += strspn(rest, BLANKS)); rest += length) {
        length = strcspn(rest, BLANKS);
        vec_push(&words, xstrndup(rest, length));
    }
    for (char **word = policy->command + 1; *word; word++)
        vec_push(&words, *word);
    vec_push(&words, NULL);
    policy->command = words.items;
    return true;
}

char *agent_real_path(const struct policy *policy, const char *path)
{
    const struct policy_path *move = NULL;

    vec_each (item, &policy->paths)
        if (item->kind == PATH_MOVED && path_within(path, item->path))
            move = item;
    return move ? path_join(move->condition, path_relative(path, move->path)) : xstrdup(path);
}

json_t *agent_read_default(const struct line *line, char **path)
{
    const char *object = strchr(line->value, '{');

    if (!object || !string_after(line->value, "~/"))
        return NULL;
    autofree char *name = xstrndup(line->value, (size_t)(object - line->value));
    *path = places_expand(string_trim(name), "/");
    return json_loads(object, 0, NULL);
}

bool agent_json_default(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *path = NULL;
    json_auto_t *object = agent_read_default(line, &path);

    (void)policy;
    return object || error_set(error, "expected ~/FILE and a JSON object, not \"%s\"", line->value);
}
