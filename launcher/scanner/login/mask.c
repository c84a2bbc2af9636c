/* SPDX-License-Identifier: MIT */
/* Makes the box's copy of a login, and lists what the supervisor needs in order to broker it. */
#include <fnmatch.h>
#include <string.h>

#include "formats/jwt.h"
#include "scanner/login/actions.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"

enum {
    SOON_S = 600, /* no agent refreshes earlier than this */
    USUAL_LIFE_S = 3600,
    MAX_HOST = 300,
};

struct masking {
    const struct login_layout *layout;
    json_t *root;
    struct login_outcome *out;
};

/* The text of the field with this dotted name, or NULL. */
static const char *text_at(json_t *object, const char *name, size_t length)
{
    autofree char *keys = xstrndup(name, length);

    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        object = json_object_get(object, key);
    return json_string_value(object);
}

/*
 * Fills in the "{NAME}" of a host or a URL. At its start that also gives the scheme. Returns NULL
 * if the field names no host.
 */
static char *fill_in(const char *pattern, json_t *object)
{
    const char *open = strchr(pattern, '{');
    const char *close = open ? strchr(open, '}') : NULL;

    if (!close)
        return xstrdup(pattern);
    const char *url = text_at(object, open + 1, (size_t)(close - open - 1)) ?: "";
    const char *host = string_after(url, "https://") ?: string_after(url, "http://") ?: url;
    size_t length = strspn(host, HOST_LETTERS);
    if (length == 0 || length > MAX_HOST || !strchr("/?#", host[length]))
        return NULL;
    const char *start = open == pattern ? url : host;
    return xasprintf("%.*s%.*s%s", (int)(open - pattern), pattern, (int)(host + length - start),
                     start, close + 1);
}

static void list_token(const struct masking *masking, const struct login_node *node)
{
    autofree char *name = xstrndup(node->name, LOGIN_MAX_FIELD_NAME);
    autofree char *placeholder = login_layout_placeholder(masking->layout, node->name);
    autotext struct text hosts = {0};
    struct login_token token = {name, placeholder, json_string_value(node->value), NULL, false};
    bool is_known = login_layout_is_oauth(masking->layout, node->name);

    vec_each (rule, &masking->layout->rules) {
        if (!rule->hosts || fnmatch(rule->pattern, node->name, 0) != 0)
            continue;
        autofree char *list = xstrdup(rule->hosts);

        is_known = true;
        for (char *rest = list, *pattern; (pattern = strsep(&rest, ","));) {
            autofree char *host = *pattern ? fill_in(pattern, node->parent) : NULL;

            if (host)
                text_printf(&hosts, "%s%s", hosts.length ? "," : "", host);
            token.has_own_hosts |= host && *pattern == '{';
        }
    }
    if (!login_layout_is_sendable(node->value) || json_is_array(node->parent))
        token.value = "";
    else if (is_known)
        token.hosts = text_string(&hosts);
    record_add(&masking->out->records, &login_token_record, &token);
}

static char *disguise(const struct login_layout *layout, const char *name, const json_t *token)
{
    autofree char *placeholder = login_layout_placeholder(layout, name);

    return jwt_imitate(login_layout_is_sendable(token) ? json_string_value(token) : NULL,
                       placeholder);
}

static void mask_token(const struct login_node *node, void *context)
{
    struct masking *masking = context;

    if (!login_layout_is_token(masking->layout, node))
        return;
    /* Another kind of JWT may have a key among its claims. */
    bool keeps_claims = login_layout_is_oauth(masking->layout, node->name);
    autofree char *masked =
        disguise(masking->layout, node->name, keeps_claims ? node->value : NULL);

    masking->out->result.form = LOGIN_JSON;
    list_token(masking, node);
    if (json_string_set(node->value, masked) < 0)
        die("out of memory");
}

/* A file has the scopes as a list or as the reply does. */
static json_t *scope_text(json_t *scope)
{
    autotext struct text joined = {0};

    for (size_t i = 0; i < json_array_size(scope); i++)
        text_printf(&joined, "%s%s", i ? " " : "",
                    json_string_value(json_array_get(scope, i)) ?: "");
    return joined.length > 0 ? json_string(joined.data) : json_incref(scope);
}

static double seconds_left(const struct login_layout *layout, json_t *const values[])
{
    json_auto_t *claims = jwt_claims(json_string_value(values[LOGIN_ACCESS_TOKEN]));
    double expiry = json_number_value(values[LOGIN_EXPIRES_AT]) / 1000
                        ?: json_number_value(json_object_get(claims, "exp"));
    double left = expiry > 0 ? expiry - (double)layout->now_ms / 1000 : USUAL_LIFE_S;

    return left < 1 ? 1 : left > INT32_MAX ? INT32_MAX : left;
}

static void list_account(const struct masking *masking, const struct login_oauth *oauth,
                         const struct login_node *node)
{
    const struct login_layout *layout = masking->layout;
    json_auto_t *answer = json_pack("{ss}", "token_type", "Bearer");
    json_t *values[LOGIN_ROLE_COUNT];
    autofree char *placeholder = NULL;
    autofree char *url = fill_in(oauth->url, node->value);

    for (enum login_role role = 0; role < LOGIN_ROLE_COUNT; role++) {
        const char *key;
        json_t *holder = login_layout_holder(oauth, role, masking->root, node->value, &key);
        autofree char *name = login_layout_name(holder == node->value ? node->name : "", key);

        values[role] = json_object_get(holder, key);
        if (role == LOGIN_REFRESH_TOKEN)
            placeholder = login_layout_placeholder(layout, name);
        if (role > LOGIN_ID_TOKEN)
            continue;
        if (!login_layout_is_sendable(values[role]))
            values[role] = NULL;
        autofree char *masked = values[role] ? disguise(layout, name, values[role]) : NULL;
        json_object_set_new(answer, login_role_names[role], json_string(masked));
    }
    json_auto_t *scope = scope_text(values[LOGIN_SCOPE]);
    double left = seconds_left(layout, values);
    if (json_is_string(scope))
        json_object_set(answer, login_role_names[LOGIN_SCOPE], scope);
    json_object_set_new(answer, "expires_in", json_integer((json_int_t)left));
    autofree char *dump = json_dumps(answer, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!url || !dump || strlen(dump) > LOGIN_MAX_REPLY ||
        !(values[LOGIN_ACCESS_TOKEN] || values[LOGIN_REFRESH_TOKEN]))
        return;
    record_add(&masking->out->records, &login_account_record,
               &(struct login_account){
                   .entry = node->name,
                   .oauth = (unsigned)(oauth - layout->oauth.items),
                   .url = url,
                   .placeholder = placeholder,
                   .refresh_token = json_string_value(values[LOGIN_REFRESH_TOKEN]) ?: "",
                   .access_token = json_string_value(values[LOGIN_ACCESS_TOKEN]) ?: "",
                   .expires_soon = left < SOON_S || !values[LOGIN_ACCESS_TOKEN],
                   .answer = dump,
               });
}

static void find_accounts(const struct login_node *node, void *context)
{
    const struct masking *masking = context;

    vec_each (oauth, &masking->layout->oauth)
        if (json_is_object(node->value) && fnmatch(oauth->entry, node->name, 0) == 0)
            list_account(masking, oauth, node);
}

void login_outcome_free(struct login_outcome *out)
{
    text_free(&out->result.contents);
    text_free(&out->result.proposal);
    text_free(&out->records);
}

void login_mask(const struct login_layout *layout, const struct login_task *task,
                struct login_outcome *out)
{
    json_auto_t *login = login_layout_parse(&task->real);
    struct masking masking = {layout, login, out};
    struct login_node root = {.name = "", .value = login};

    if (!login)
        return;
    out->result.form = LOGIN_SIGNED_OUT;
    login_layout_walk(root, find_accounts, &masking);
    login_layout_walk(root, mask_token, &masking);
    if (json_object_size(login) > 0)
        login_layout_dump(login, &task->real, &out->result.contents);
}
