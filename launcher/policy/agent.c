/* SPDX-License-Identifier: MIT */
#include "policy/agent.h"

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/untrusted.h"
#include "policy/values.h"

#define BLANKS " \t"

bool agent_is_command(const struct policy *policy)
{
    return policy->command && string_equal(path_name(*policy->command), policy->profile);
}

bool agent_arguments(struct policy *policy, const struct line *line, struct error *error)
{
    strings words = {0};
    const char *rest = line->value;

    (void)error;
    if (!agent_is_command(policy))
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

/* The file that a word may name. A leading variable is taken for the project's folder. */
static char *named_path(const struct policy *policy, const char *folder, const char *word)
{
    const char *slash = strchr(word, '/');
    const char *name = string_after(word, "file://") ?: word;
    struct stat info;

    if (strpbrk(word, "*()") || strstr(name, "://"))
        return NULL;
    /* A path that follows "$NAME" in quotes is a word of its own, which starts with a slash. */
    if (slash && (*word == '$' || (*word == '/' && !path_within(word, policy->workspace))))
        name = slash + 1;
    autofree char *path = path_join(folder, name);
    /* If a script is missing, the box could supply it. */
    bool counts =
        stat(path, &info) == 0 ? S_ISREG(info.st_mode) : *word == '$' || string_after(word, "./");
    return counts ? path_canonical(path) : NULL;
}

static void watch_named(struct policy *policy, const struct line *line, const char *folder)
{
    autofree char *file = places_expand(line->value, folder);
    autofree char *parent = path_parent(folder);
    autotext struct text contents = {0};
    autosettings settings words = {0};

    if (!string_equal(parent, folder) && path_within(parent, policy->workspace))
        watch_named(policy, line, parent);
    if (!file || !host_read(file, HOST_ANY, SETTINGS_MAX_FILE, &contents)) {
        if (file && errno == EFBIG)
            report("%s is too large to read, so the scripts that it names are not watched", file);
        return;
    }
    untrusted_settings((struct settings_request){SETTINGS_FORMAT_PATHS, text_string(&contents)},
                       file, &words);
    for (size_t i = 0; i < words.count && i < SETTINGS_MAX_PATHS; i++) {
        autofree char *path = named_path(policy, folder, words.items[i].value);

        if (path && path_within(path, policy->workspace))
            vec_push(&policy->paths, (struct policy_path){.kind = PATH_WATCH,
                                                          .path = take_memory(&path),
                                                          .origin = line->origin,
                                                          .layer = LAYER_PROJECT});
    }
}

bool agent_watch_named(struct policy *policy, const struct line *line, struct error *error)
{
    (void)error;
    watch_named(policy, line,
                path_within(policy->folder, policy->workspace) ? policy->folder
                                                               : policy->workspace);
    return true;
}

const char *agent_read_default(const struct line *line, char **path)
{
    const char *object = strchr(line->value, '{');

    if (!object || !string_after(line->value, "~/") || !string_ends_with(object, "}"))
        return NULL;
    autofree char *name = xstrndup(line->value, (size_t)(object - line->value));
    *path = places_expand(string_trim(name), "/");
    return object;
}

bool agent_json_default(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *path = NULL;
    const char *object = agent_read_default(line, &path);

    (void)policy;
    return object || error_set(error, "expected ~/FILE and a JSON object, not \"%s\"", line->value);
}

bool agent_check_briefing(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings files = {0};

    (void)policy;
    values_split_words(line->value, &files);
    vec_each (file, &files)
        if (!string_equal(line->value, "none") &&
            (!string_after(*file, "~/") || strstr(*file, "..") || string_ends_with(*file, "/")))
            return error_set(error, "expected ~/FILE or none, not \"%s\"", *file);
    return true;
}

bool agent_check_resume(struct policy *policy, const struct line *line, struct error *error)
{
    const char *id = strstr(line->value, AGENT_RESUME_ID);

    (void)policy;
    return (id && id > line->value) ||
           error_set(error, "expected words such as \"--resume ID or --continue\", not \"%s\"",
                     line->value);
}
