/* SPDX-License-Identifier: MIT */
#include "formats/changed_keys.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#include "formats/agent_settings.h"
#include "formats/toml.h"

/* An array is one value. Jansson bounds the depth. */
static void flatten(json_t *object, const char *prefix, json_t *flat)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        autofree char *key = xasprintf("%s%s%s", prefix, *prefix ? "." : "", name);

        if (json_is_object(value) && strlen(key) < SETTINGS_MAX_KEY)
            flatten(value, key, flat);
        else
            json_object_set_nocheck(flat, key, value);
    }
}

static json_t *keys_of(const struct text *contents, bool is_json)
{
    const char *text = text_string(contents);
    autofree char *copy = xstrdup(string_after(text, "\xef\xbb\xbf") ?: text);
    autosettings settings list = {0};
    json_t *flat = json_object();

    if (is_json) {
        agent_settings_blank_comments(copy);
        agent_settings_blank_commas(copy);
        json_auto_t *json = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        flatten(json, "", flat);
        return flat;
    }
    toml_parse_all(copy, &list);
    vec_each (setting, &list)
        json_object_set_new_nocheck(flat, setting->key, json_string_nocheck(setting->value));
    return flat;
}

static bool lacks_any(json_t *own, const json_t *other, const char *glob)
{
    const char *key;
    json_t *value;

    json_object_foreach(own, key, value)
    {
        if (fnmatch(glob, key, 0) == 0 && !json_equal(value, json_object_get(other, key)))
            return true;
    }
    return false;
}

char *changed_keys_match(const struct text *old, const struct text *latest, bool is_json,
                         const char *globs)
{
    json_auto_t *before = keys_of(old, is_json);
    json_auto_t *after = keys_of(latest, is_json);
    autofree char *list = xstrdup(globs);

    for (char *rest = list, *glob; (glob = strsep(&rest, " \t"));)
        if (*glob && (lacks_any(before, after, glob) || lacks_any(after, before, glob)))
            return xstrdup(glob);
    return NULL;
}
