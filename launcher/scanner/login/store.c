/* SPDX-License-Identifier: MIT */
/* Stores a token endpoint's reply in a login, as the agent itself would. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scanner/login/actions.h"

enum {
    USUAL_LIFE_S = 3600,
};

struct search {
    const char *name;
    json_t *found;
};

static void match_entry(const struct login_node *node, void *context)
{
    struct search *search = context;

    if (!search->found && json_is_object(node->value) && string_equal(node->name, search->name))
        search->found = node->value;
}

static json_t *make_entry(json_t *login, const char *name)
{
    autofree char *keys = xstrdup(name);

    for (char *rest = keys, *key; *name && (key = strsep(&rest, "."));) {
        if (!json_is_object(json_object_get(login, key)))
            json_object_set_new(login, key, json_object());
        login = json_object_get(login, key);
    }
    return login;
}

/* The scopes become a list where the field has a plural name, as "scopes" does. */
static json_t *scope_value(const char *key, json_t *scope)
{
    if (!json_is_string(scope) || !string_ends_with(key, "s"))
        return json_is_string(scope) ? json_incref(scope) : NULL;
    autofree char *words = xstrdup(json_string_value(scope));
    json_t *list = json_array();

    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        if (*word)
            json_array_append_new(list, json_string(word));
    return list;
}

/* A new reference to what the field `key` is to hold, or NULL if it stays as it is. */
static json_t *value_for(enum login_role role, const char *key, json_t *reply, int64_t now_ms)
{
    json_t *given = json_object_get(reply, login_role_names[role]);
    json_t *life = json_object_get(reply, "expires_in");
    double seconds =
        json_is_string(life) ? strtod(json_string_value(life), NULL) : json_number_value(life);
    time_t now = now_ms / 1000;
    char date[sizeof("YYYY-MM-DDThh:mm:ssZ")] = "";

    switch (role) {
    case LOGIN_SCOPE:
        return scope_value(key, given);
    case LOGIN_EXPIRES_AT:
        seconds = life && seconds >= 0 && seconds <= INT32_MAX ? seconds : USUAL_LIFE_S;
        return json_object_get(reply, login_role_names[LOGIN_ACCESS_TOKEN])
                   ? json_integer(now_ms + (int64_t)seconds * 1000)
                   : NULL;
    case LOGIN_REFRESHED_AT:
        strftime(date, sizeof(date), "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
        return json_string(date);
    default:
        return login_layout_is_sendable(given) ? json_incref(given) : NULL;
    }
}

static bool has_tokens(json_t *reply)
{
    return login_layout_is_sendable(json_object_get(reply, login_role_names[LOGIN_ACCESS_TOKEN])) ||
           login_layout_is_sendable(json_object_get(reply, login_role_names[LOGIN_REFRESH_TOKEN]));
}

/* An agent that finds its refresh token spent may blank it, and that is no sign-out. */
static bool has_moved_on(const struct login_oauth *oauth, json_t *login, json_t *entry,
                         const char *spent)
{
    const char *key;
    json_t *holder = login_layout_holder(oauth, LOGIN_REFRESH_TOKEN, login, entry, &key);
    const char *held = json_string_value(json_object_get(holder, key));

    return !held || (*held && !string_equal(held, spent));
}

bool login_store(const struct login_layout *layout, const struct login_task *task,
                 struct login_outcome *out, struct error *error)
{
    json_auto_t *login = task->spent ? login_layout_parse(&task->real) : json_object();
    json_auto_t *reply = login_layout_parse(&task->given);
    struct search search = {task->entry, NULL};

    if (!has_tokens(reply))
        return error_set(error, "the server's reply has no token that can be read");
    if (task->oauth >= layout->oauth.count || !task->entry)
        return error_set(error, "the scanner got no account");
    if (!login)
        return true;
    const struct login_oauth *oauth = &layout->oauth.items[task->oauth];
    out->result.form = LOGIN_JSON;
    login_layout_walk((struct login_node){.name = "", .value = login}, match_entry, &search);
    if (task->spent && has_moved_on(oauth, login, search.found, task->spent))
        return true;

    json_t *entry = search.found ?: make_entry(login, task->entry);
    for (enum login_role role = 0; role < LOGIN_ROLE_COUNT; role++) {
        const char *key;
        json_t *holder = login_layout_holder(oauth, role, login, entry, &key);
        json_auto_t *value = holder ? value_for(role, key, reply, layout->now_ms) : NULL;

        if (value && json_object_set(holder, key, value) < 0)
            return error_set(error, "the field %s cannot be stored", key);
    }
    login_layout_dump(login, &task->real, &out->result.contents);
    return true;
}
