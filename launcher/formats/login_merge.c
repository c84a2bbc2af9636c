/* SPDX-License-Identifier: MIT */
#include "formats/login_merge.h"

#include <jansson.h>
#include <string.h>

static json_t *parse(const struct text *contents)
{
    return json_loadb(text_string(contents), contents->length, 0, NULL);
}

static bool is_same(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

/* Whether `boxed` has a token that `earlier` had, and that the real file has since replaced. */
static bool revives(const char *name, json_t *boxed, json_t *earlier, json_t *real)
{
    const char *key;
    json_t *value;

    if (json_string_length(boxed) > 0)
        return (strcasestr(name, "refresh") || strcasestr(name, "token")) &&
               !strcasestr(name, "type") && json_is_string(real) && json_equal(boxed, earlier) &&
               !json_equal(boxed, real);
    json_object_foreach(boxed, key, value)
    {
        if (revives(key, value, json_object_get(earlier, key), json_object_get(real, key)))
            return true;
    }
    return false;
}

/* The last version is left out: a token of that one which the box still has is no change. */
static bool must_give_way(const char *key, json_t *real, json_t *boxed, json_t *versions)
{
    size_t count = json_array_size(versions);
    json_t *base = json_object_get(json_array_get(versions, count - 1), key);
    json_t *own = json_object_get(boxed, key);
    json_t *other = json_object_get(real, key);

    if (is_same(own, base) || is_same(own, other))
        return false;
    for (size_t i = 0; i + 1 < count; i++)
        if (revives(key, own, json_object_get(json_array_get(versions, i), key), other))
            return true;
    return !is_same(other, base);
}

static void merge_fields(json_t *real, json_t *boxed, json_t *versions, json_t *result,
                         strings *dropped)
{
    json_t *base = json_array_get(versions, json_array_size(versions) - 1);
    json_auto_t *all = json_copy(boxed);
    bool plain_gives_way = false;
    const char *key;
    json_t *value;

    /* The plain values at the top belong together, as a token and its expiry do. */
    json_object_update_missing(all, base);
    json_object_foreach(all, key, value)
    {
        plain_gives_way |= !json_is_object(value) && must_give_way(key, real, boxed, versions);
    }
    json_object_foreach(all, key, value)
    {
        json_t *own = json_object_get(boxed, key);

        if (is_same(own, json_object_get(base, key)) || is_same(own, json_object_get(real, key)))
            continue;
        if (json_is_object(value) ? must_give_way(key, real, boxed, versions) : plain_gives_way)
            vec_push(dropped, xstrdup(key));
        else
            (void)(own ? json_object_set(result, key, own) : json_object_del(result, key));
    }
}

bool login_merge(const struct text *real, const struct text *boxed, const login_history *history,
                 struct login_merge *merge)
{
    json_auto_t *real_json = parse(real);
    json_auto_t *boxed_json = parse(boxed);
    json_auto_t *versions = json_array();

    vec_each (version, history)
        json_array_append_new(versions, parse(version) ?: json_null());
    if (!json_is_object(real_json) || !json_is_object(boxed_json) ||
        !json_is_object(json_array_get(versions, history->count - 1)))
        return false;
    json_auto_t *result = json_copy(real_json);
    merge_fields(real_json, boxed_json, versions, result, &merge->dropped);
    merge->has_real_changes = !json_equal(result, boxed_json);
    merge->has_box_changes = !json_equal(result, real_json);

    autofree char *dump = json_dumps(result, JSON_INDENT(2));
    if (!merge->has_real_changes)
        text_add_bytes(&merge->contents, boxed->data, boxed->length);
    else if (dump)
        text_printf(&merge->contents, "%s\n", dump);
    return true;
}

void login_merge_free(struct login_merge *merge)
{
    text_free(&merge->contents);
    strings_free(&merge->dropped);
}
