#include "policy/agent.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/places.h"

#define BLANKS " \t"
#define JOINER " in "

enum {
    MAX_SETTINGS = 1 << 20,
};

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

static bool file_holds(const struct policy *policy, const char *name, const char *base,
                       const char *word)
{
    autofree char *path = places_expand(name, base);
    autofree char *real = path ? agent_real_path(policy, path) : NULL;
    autotext struct text contents = {0};

    return real && file_read(AT_FDCWD, real, MAX_SETTINGS, &contents) &&
           strcasestr(text_string(&contents), word);
}

/* An agent reads a project's settings at its top, or where it is started. */
static bool settings_hold(const struct policy *policy, const char *name, const char *word)
{
    return file_holds(policy, name, policy->workspace, word) ||
           (!strchr("/~$", *name) && !string_equal(policy->folder, policy->workspace) &&
            file_holds(policy, name, policy->folder, word));
}

static bool has_option(const struct policy *policy, const char *option)
{
    for (char **word = policy->command; word && *word; word++) {
        const char *rest = string_after(*word, option);
        if (rest && (!*rest || *rest == '='))
            return true;
    }
    return false;
}

bool agent_inner_sandbox(struct policy *policy, const struct line *line, struct error *error)
{
    const char *joiner = strstr(line->value, JOINER);
    autofree char *word = joiner ? xstrndup(line->value, (size_t)(joiner - line->value)) : NULL;
    const char *name = joiner ? joiner + strlen(JOINER) : NULL;

    if (!joiner && (*line->value != '-' || strpbrk(line->value, BLANKS)))
        return error_set(error, "expected WORD in FILE, or an option of the agent, not \"%s\"",
                         line->value);
    if (string_equal(policy->seccomp, "default") &&
        (name ? settings_hold(policy, name + strspn(name, BLANKS), string_trim(word))
              : has_option(policy, line->value))) {
        free(policy->seccomp);
        policy->seccomp = xstrdup("nested");
        name = name ? name + strspn(name, BLANKS) : "/";
        policy->nested_by = strchr("~/$", *name) ? NULL : name;
    }
    return true;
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
