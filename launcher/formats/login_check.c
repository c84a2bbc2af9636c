/* SPDX-License-Identifier: MIT */
#include "formats/login_check.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#define BLANKS " \t\r\n"

enum {
    /* An agent's own tokens lie this deep. Those of its plugins, which come and go, lie deeper. */
    OWN_DEPTH = 2,
    MAX_DEPTH = 8,
    MAX_NAME = 1024,
};

struct comparison {
    bool shared;  /* some field holds text in both */
    bool blanked; /* one was emptied */
    bool lost;    /* a refresh token is gone */
};

static json_t *parse(const struct text *contents)
{
    return json_loadb(text_string(contents), contents->length, 0, NULL);
}

static void compare(json_t *current, json_t *next, unsigned depth, struct comparison *result)
{
    const char *name;
    json_t *value;

    json_object_foreach(current, name, value)
    {
        json_t *other = json_object_get(next, name);

        if (json_is_object(value) && depth < MAX_DEPTH)
            compare(value, other, depth + 1, result);
        if (json_string_length(value) == 0)
            continue;
        if (json_string_length(other) > 0) {
            result->shared = true;
        } else if (depth <= OWN_DEPTH) {
            result->blanked |= json_is_string(other);
            result->lost |= strncasecmp(name, "refresh", strlen("refresh")) == 0;
        }
    }
}

static struct comparison compare_texts(const struct text *current, const struct text *next)
{
    json_auto_t *current_json = parse(current);
    json_auto_t *next_json = parse(next);
    struct comparison result = {0};

    compare(current_json, next_json, 1, &result);
    return result;
}

enum login_check_form login_check_form(const struct text *contents)
{
    const char *string = text_string(contents);
    char first = string[strspn(string, BLANKS)];
    json_auto_t *json = parse(contents);
    struct comparison itself = {0};

    if (json_is_object(json)) {
        compare(json, json, 1, &itself);
        return itself.shared ? LOGIN_CHECK_JSON : LOGIN_CHECK_SIGNED_OUT;
    }
    return !first || first == '{' || json || strlen(string) != contents->length
               ? LOGIN_CHECK_BROKEN
               : LOGIN_CHECK_OPAQUE;
}

bool login_check_may_replace(const struct text *current, const struct text *next, bool from_box)
{
    enum login_check_form current_form = login_check_form(current);
    enum login_check_form next_form = login_check_form(next);

    if (next_form == LOGIN_CHECK_OPAQUE)
        return from_box ? current_form == LOGIN_CHECK_OPAQUE : current_form != LOGIN_CHECK_JSON;
    if (next_form != LOGIN_CHECK_JSON)
        return false;
    if (current_form != LOGIN_CHECK_JSON)
        return !from_box || current_form != LOGIN_CHECK_OPAQUE;
    struct comparison change = compare_texts(current, next);
    return !change.blanked && (!from_box || (change.shared && !change.lost));
}

/* Whether `own` has a pinned field, at or beneath `name`, that differs in `other`. */
static bool has_pinned_change(const char *name, json_t *own, json_t *other, const strings *pins)
{
    const char *key;
    json_t *value;

    if (!own || json_equal(own, other))
        return false;
    if (strlen(name) > MAX_NAME)
        return true;
    autofree char *with_text = xasprintf("%s=%.*s", name, MAX_NAME, json_string_value(own) ?: "");
    vec_each (pin, pins)
        if (fnmatch(*pin, strchr(*pin, '=') ? with_text : name, 0) == 0)
            return true;
    json_object_foreach(own, key, value)
    {
        autofree char *inner = xasprintf("%s.%s", name, key);

        if (has_pinned_change(inner, value, json_object_get(other, key), pins))
            return true;
    }
    return false;
}

struct login_check_export login_check_export(const struct text *current, const struct text *next,
                                             const strings *pins)
{
    json_auto_t *before = parse(current);
    json_auto_t *after = parse(next);
    json_auto_t *result = json_copy(after);
    struct login_check_export export = {0};
    const char *name;
    json_t *value;

    json_object_foreach(after, name, value)
    {
        json_t *old = json_object_get(before, name);

        if (has_pinned_change(name, value, old, pins) ||
            has_pinned_change(name, old, value, pins)) {
            vec_push(&export.withheld, xstrdup(name));
            (void)(old ? json_object_set(result, name, old) : json_object_del(result, name));
        } else if (json_is_object(value) && !json_is_object(old)) {
            vec_push(&export.added, xstrdup(name));
        }
    }
    autofree char *dump = export.withheld.count ? json_dumps(result, JSON_INDENT(2)) : NULL;
    if (export.withheld.count == 0)
        text_add_bytes(&export.contents, next->data, next->length);
    else if (dump)
        text_printf(&export.contents, "%s\n", dump);
    return export;
}

void login_check_export_free(struct login_check_export *export)
{
    text_free(&export->contents);
    strings_free(&export->withheld);
    strings_free(&export->added);
}
