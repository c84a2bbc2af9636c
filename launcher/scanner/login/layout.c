/* SPDX-License-Identifier: MIT */
#include "scanner/login/layout.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/report.h"

enum {
    MAX_NAME = 4096, /* it bounds the depth too */
};

void login_layout_take(struct login_layout *layout, struct reader *request)
{
    struct login_rule rule;
    struct login_oauth oauth;

    for (;;) {
        if (record_take(request, &login_oauth_record, &oauth))
            vec_push(&layout->oauth, oauth);
        else if (!record_take(request, &login_rule_record, &rule))
            return;
        else if (rule.kind == LOGIN_RULE_PIN)
            vec_push(&layout->pins, xstrdup(rule.pattern));
        else
            vec_push(&layout->rules, rule);
    }
}

void login_layout_free(struct login_layout *layout)
{
    free(layout->rules.items);
    free(layout->oauth.items);
    strings_free(&layout->pins);
}

char *login_layout_name(const char *parent, const char *key)
{
    return xasprintf("%s%s%s", parent, *parent ? "." : "", key);
}

void login_layout_walk(struct login_node node, login_visitor *visit, void *context)
{
    const char *key;
    json_t *child;

    visit(&node, context);
    json_object_foreach(node.value, key, child)
    {
        autofree char *name = login_layout_name(node.name, key);

        login_layout_walk(
            (struct login_node){name, child, node.value, json_object_get(node.twin, key)}, visit,
            context);
    }
    /* The items of a list have its name, so that a list of tokens is masked like one token. */
    for (size_t i = 0; i < json_array_size(node.value); i++)
        login_layout_walk((struct login_node){node.name, json_array_get(node.value, i), node.value,
                                              json_array_get(node.twin, i)},
                          visit, context);
}

static bool has_rule(const struct login_layout *layout, enum login_rule_kind kind, const char *name)
{
    vec_each (rule, &layout->rules)
        if (rule->kind == kind && fnmatch(rule->pattern, name, 0) == 0)
            return true;
    return false;
}

bool login_layout_is_oauth(const struct login_layout *layout, const char *name)
{
    vec_each (oauth, &layout->oauth) {
        for (enum login_role role = 0; role <= LOGIN_ID_TOKEN; role++) {
            const char *field = oauth->fields[role];
            autofree char *pattern = field ? login_layout_name(oauth->entry, field) : NULL;

            if (field && fnmatch(*field == '/' ? field + 1 : pattern, name, 0) == 0)
                return true;
        }
    }
    return false;
}

bool login_layout_is_token(const struct login_layout *layout, const struct login_node *node)
{
    return json_string_length(node->value) > 0 &&
           (login_layout_is_oauth(layout, node->name) ||
            (has_rule(layout, LOGIN_RULE_TOKEN, node->name) &&
             !has_rule(layout, LOGIN_RULE_SHOW, node->name)));
}

bool login_layout_is_sendable(const json_t *token)
{
    size_t length = json_string_length(token);

    for (const char *at = json_string_value(token); at && *at; at++)
        if (*at < ' ' || *at > '~')
            return false;
    return length > 0 && length <= LOGIN_MAX_TOKEN;
}

char *login_layout_placeholder(const struct login_layout *layout, const char *name)
{
    uint64_t hash = hash_fnv1a(HASH_START, layout->file, strlen(layout->file) + 1);

    return xasprintf(LOGIN_MARK "%016" PRIx64, hash_fnv1a(hash, name, strlen(name)));
}

json_t *login_layout_holder(const struct login_oauth *oauth, enum login_role role, json_t *root,
                            json_t *entry, const char **key)
{
    const char *field = oauth->fields[role];

    *key = field ? field + (*field == '/') : "";
    return !field ? NULL : *field == '/' ? root : entry;
}

/* A walk makes each dotted name anew, so its work grows with their lengths. */
static bool has_short_names(json_t *value, size_t length)
{
    bool fits = length <= MAX_NAME;
    const char *key;
    json_t *child;

    json_object_foreach(value, key, child)
    {
        fits = fits && has_short_names(child, length + strlen(key) + 1);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        fits = fits && has_short_names(json_array_get(value, i), length + 1);
    return fits;
}

json_t *login_layout_parse(const struct text *contents)
{
    json_t *login = json_loadb(text_string(contents), contents->length, 0, NULL);

    if (json_is_object(login) && has_short_names(login, 0))
        return login;
    json_decref(login);
    return NULL;
}

void login_layout_dump(const json_t *login, const struct text *like, struct text *out)
{
    bool indented = string_after(text_string(like), "{\n");
    autofree char *dump = json_dumps(login, indented ? JSON_INDENT(2) : JSON_COMPACT);

    if (!dump)
        die("out of memory");
    text_printf(out, "%s%s", dump, string_ends_with(text_string(like), "\n") ? "\n" : "");
}
