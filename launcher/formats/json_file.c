/* SPDX-License-Identifier: MIT */
#include "formats/json_file.h"

#include <jansson.h>
#include <string.h>

#include "formats/agent_settings.h"

enum {
    MAX_UTF8_BYTES = 4,
};

bool json_file_is_truncated(const struct text *contents)
{
    json_error_t error;
    json_auto_t *json = json_loadb(text_string(contents), contents->length,
                                   JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);

    if (json)
        return false;
    if (json_error_code(&error) == json_error_premature_end_of_input)
        return true;
    /* Jansson calls a number, a keyword, an escape or a character that is cut in two invalid. */
    return (size_t)error.position + MAX_UTF8_BYTES > contents->length &&
           !strchr("}] \t\r\n", contents->data[contents->length - 1]);
}

/* True if it added a field. */
static bool add_missing(json_t *object, json_t *defaults)
{
    const char *name;
    json_t *value;
    bool added = false;

    json_object_foreach(defaults, name, value)
    {
        json_t *own = json_object_get(object, name);
        added |= own ? add_missing(own, value) : json_object_set(object, name, value) == 0;
    }
    return added;
}

bool json_file_merge(const struct text *contents, const char *defaults, struct text *merged)
{
    json_auto_t *fields = json_loads(defaults, 0, NULL);
    json_auto_t *object = json_loadb(text_string(contents), contents->length, 0, NULL);
    autofree char *dump = add_missing(object, fields) ? json_dumps(object, JSON_INDENT(2)) : NULL;

    if (dump)
        text_printf(merged, "%s\n", dump);
    return json_is_object(fields);
}

static json_t *load_object(const struct text *contents)
{
    const char *text = text_string(contents);
    autofree char *copy = xstrdup(string_after(text, "\xef\xbb\xbf") ?: text);

    agent_settings_blank_comments(copy);
    json_auto_t *json = json_loads(copy, JSON_ALLOW_NUL, NULL);
    return json_is_object(json) ? json_incref(json) : NULL;
}

/* Jansson bounds the depth. */
static void update(json_t *own, json_t *base, json_t *latest)
{
    const char *name;
    json_t *value;

    json_object_foreach(base, name, value)
    {
        if (!json_object_get(latest, name))
            json_object_del(own, name);
    }
    json_object_foreach(latest, name, value)
    {
        json_t *old = json_object_get(base, name);
        json_t *mine = json_object_get(own, name);

        if (json_equal(old, value))
            continue;
        if (json_is_object(mine) && json_is_object(value))
            update(mine, old, value);
        else
            json_object_set(own, name, value);
    }
}

bool json_file_update(const struct text *own, const struct text *base, const struct text *latest,
                      struct text *merged)
{
    json_auto_t *before = load_object(own);
    json_auto_t *theirs = before ? load_object(latest) : NULL;

    if (!theirs)
        return true;
    json_auto_t *ancestor = load_object(base);
    json_auto_t *after = json_deep_copy(before);

    update(after, ancestor, theirs);
    if (json_equal(after, before))
        return false;
    if (json_equal(after, theirs)) {
        text_add_bytes(merged, latest->data, latest->length);
        return true;
    }
    autofree char *dump = json_dumps(after, JSON_INDENT(2));
    if (dump)
        text_printf(merged, "%s\n", dump);
    return true;
}
