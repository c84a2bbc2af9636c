#include "formats/agent_settings.h"

#include <jansson.h>
#include <string.h>

enum {
    MAX_KEY = 256,
    MAX_VALUES = 50000,
};

/* What follows the string that starts at `at`. */
static char *skip_string(char *at, const char *quote)
{
    for (at += strlen(quote); *at && !string_after(at, quote); at++)
        at += *quote == '"' && *at == '\\' && at[1];
    at += strnlen(at, strlen(quote));
    /* TOML's long strings may end in quotes of their own. */
    return quote[1] ? at + strspn(at, quote) : at;
}

static void blank_json_comments(char *at)
{
    for (char *end; *at; at = end) {
        if (string_after(at, "//")) {
            end = strchrnul(at, '\n');
        } else if (string_after(at, "/*")) {
            end = strstr(at + 2, "*/");
            end = end ? end + 2 : at + strlen(at);
        } else {
            end = *at == '"' ? skip_string(at, "\"") : at + 1;
            continue;
        }
        memset(at, ' ', (size_t)(end - at));
    }
}

/*
 * Leaves one line for each TOML value, as settings_parse() expects. Comments and lists are blanked,
 * and a long string becomes a short one, so that no text inside them is taken for a setting.
 */
static void simplify_toml(char *at)
{
    bool in_value = false;
    size_t lists = 0;

    for (char *end; *at; at = end) {
        const char quote[] = {*at, *at, *at, '\0'};
        bool quoted = *at == '"' || *at == '\'';
        bool is_long = quoted && string_after(at, quote);

        end = quoted       ? skip_string(at, is_long ? quote : quote + 2)
              : *at == '#' ? strchrnul(at, '\n')
                           : at + 1;
        in_value = lists > 0 || *at == '=' || (in_value && *at != '\n');
        lists += in_value && *at == '[';
        bool blank = lists > 0 || *at == '#';
        lists -= lists > 0 && *at == ']';
        if (blank) {
            memset(at, ' ', (size_t)(end - at));
        } else if (is_long) {
            for (char *inner = at; inner < end; inner++)
                if (*inner == '\n' || *inner == *quote)
                    *inner = ' ';
        }
    }
}

static void flatten(json_t *object, const char *prefix, settings *list)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        /* A name with a dot in it is not the nested key that it looks like. */
        if (strchr(name, '.') || strlen(prefix) + strlen(name) > MAX_KEY)
            continue;
        autofree char *inner = xasprintf("%s%s.", prefix, name);
        const char *text = json_is_true(value)    ? "true"
                           : json_is_false(value) ? "false"
                                                  : json_string_value(value);

        if (text && list->count < MAX_VALUES)
            vec_push(list, (struct setting){xstrndup(inner, strlen(inner) - 1), xstrdup(text)});
        flatten(value, inner, list);
    }
}

bool agent_settings_parse(const char *text, enum agent_format format, settings *list)
{
    autofree char *copy = xstrdup(string_after(text, "\xef\xbb\xbf") ?: text);

    if (format == AGENT_TOML) {
        simplify_toml(copy);
        settings_parse(copy, SETTINGS_TOML, list);
        return true;
    }
    if (format == AGENT_JSONC)
        blank_json_comments(copy);
    json_auto_t *json = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    flatten(json, "", list);
    return json_is_object(json);
}
