/* SPDX-License-Identifier: MIT */
#include "formats/agent_settings.h"

#include <jansson.h>
#include <string.h>

/* What ends a path in JSON, TOML or a shell command. A backslash only escapes a quote there. */
#define SEPARATORS " \t\r\n\"'`\\,;&|<>=[]"

enum {
    MAX_KEY = 256, /* this also bounds the recursion */
};

void agent_settings_blank_comments(char *at)
{
    for (char *end; *at; at = end) {
        if (string_after(at, "//")) {
            end = strchrnul(at, '\n');
        } else if (string_after(at, "/*")) {
            end = strstr(at + 2, "*/");
            end = end ? end + 2 : at + strlen(at);
        } else {
            for (end = at + 1; *at == '"' && *end && *end++ != '"';)
                end += end[-1] == '\\' && *end;
            continue;
        }
        memset(at, ' ', (size_t)(end - at));
    }
}

void agent_settings_blank_commas(char *at)
{
    for (bool quoted = false; *at; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && *at == ',' && strchr("]}", at[1 + strspn(at + 1, " \t\r\n")]))
            *at = ' ';
    }
}

static void flatten(json_t *object, const char *prefix, settings *list)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        if (strlen(prefix) + strlen(name) > MAX_KEY)
            continue;
        autofree char *key = xasprintf("%s%s", prefix, name);
        /* A name with a dot in it is not the nested key that it looks like. */
        for (char *dot = key + strlen(prefix); (dot = strchr(dot, '.'));)
            *dot = '~';
        autofree char *inner = xasprintf("%s.", key);
        autofree char *number =
            json_is_number(value) ? xasprintf("%.17g", json_number_value(value)) : NULL;

        if (number)
            settings_add(list, key, number);
        else if (json_is_boolean(value))
            settings_add(list, key, json_is_true(value) ? "true" : "false");
        else if (json_is_string(value))
            settings_add(list, key, json_string_value(value));
        flatten(value, inner, list);
        for (size_t i = 0; i < json_array_size(value); i++) {
            autofree char *item = xasprintf("%s%zu.", inner, i);

            flatten(json_array_get(value, i), item, list);
        }
    }
}

bool agent_settings_json(const char *text, bool comments, settings *list)
{
    autofree char *copy = xstrdup(text);

    if (comments) {
        agent_settings_blank_comments(copy);
        agent_settings_blank_commas(copy);
    }
    json_auto_t *json = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    flatten(json, "", list);
    return json_is_object(json);
}

void agent_settings_paths(const char *text, size_t most, settings *list)
{
    autofree char *copy = xstrdup(text);

    for (char *rest = copy, *word; list->count < most && (word = strsep(&rest, SEPARATORS));)
        if (strpbrk(word, "/."))
            settings_add(list, "", word);
}
