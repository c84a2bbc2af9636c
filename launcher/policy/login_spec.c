/* SPDX-License-Identifier: MIT */
#include "policy/login_spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

#define BLANKS " \t"

/* A line without a login before it is checked all the same, into a spec that nothing uses. */
static struct login_spec *spec_for(struct policy *policy)
{
    static struct login_spec unused;
    const struct policy_path *login = NULL;

    vec_each (item, &policy->paths)
        if (item->kind == PATH_LOGIN)
            login = item;
    if (!login)
        return &unused;
    vec_each (spec, &policy->logins)
        if (string_equal((*spec)->path, login->path))
            return *spec;
    struct login_spec *spec = xcalloc(1, sizeof(*spec));
    *spec = (struct login_spec){.path = login->path, .origin = login->origin};
    vec_push(&policy->logins, spec);
    return spec;
}

static void add_rules(struct login_spec *spec, enum login_rule_kind kind, const char *fields,
                      const char *hosts)
{
    autostrings strings patterns = {0};

    values_split_words(fields, &patterns);
    vec_each (pattern, &patterns)
        vec_push(&spec->rules,
                 (struct login_rule){kind, take_memory(pattern), hosts ? xstrdup(hosts) : NULL});
}

bool login_spec_token(struct policy *policy, const struct line *line, struct error *error)
{
    struct login_spec *spec = spec_for(policy);
    const char *at = strchr(line->value, '@');
    autofree char *fields = xstrndup(line->value, strcspn(line->value, "@"));
    autostrings strings hosts = {0};
    autotext struct text list = {0};

    values_split_words(at ? at + 1 : "", &hosts);
    if (!fields[strspn(fields, BLANKS)] || (at && hosts.count == 0))
        return error_set(error, "expected FIELD or FIELD@HOST, not \"%s\"", line->value);
    vec_each (host, &hosts) {
        if (string_equal(*host, "none"))
            continue;
        if (!strpbrk(*host, "${") && !secret_add_host(&spec->reach, *host, line->origin, error))
            return false;
        text_printf(&list, "%s%s", list.length ? "," : "", *host);
    }
    add_rules(spec, LOGIN_RULE_TOKEN, fields, at ? text_string(&list) : NULL);
    return true;
}

bool login_spec_show(struct policy *policy, const struct line *line, struct error *error)
{
    (void)error;
    add_rules(spec_for(policy), LOGIN_RULE_SHOW, line->value, NULL);
    return true;
}

bool login_spec_add_endpoint(struct login_spec *spec, const char *url, struct ruleset *requests,
                             struct error *error)
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *path = strchr(host, '/');

    if (host == url || !path)
        return error_set(error, "expected a URL with a path, not \"%.200s\"", url);
    autofree char *origin = xstrndup(url, (size_t)(path - url));
    autofree char *text = xasprintf("POST %s", url);
    if (!secret_add_host(&spec->reach, origin, spec->origin, error))
        return false;
    struct rule *rule = rule_parse(text, RULE_ALLOW, error);
    return rule && ruleset_add(requests, rule, error);
}

static bool set_field(struct login_oauth *oauth, const char *word, struct error *error)
{
    for (enum login_role role = 0; role < LOGIN_ROLE_COUNT; role++) {
        const char *rest = string_after(word, login_role_names[role]);

        if (rest && *rest == '=' && rest[1]) {
            oauth->fields[role] = rest + 1;
            return true;
        }
    }
    return error_set(error,
                     "expected access_token, refresh_token, id_token, scope, expires_at or "
                     "refreshed_at, and then =FIELD, not \"%s\"",
                     word);
}

bool login_spec_oauth(struct policy *policy, const struct line *line, struct error *error)
{
    struct login_spec *spec = spec_for(policy);
    autostrings strings words = {0};

    values_split_words(line->value, &words);
    bool has_entry = words.count > 2 && string_equal(words.items[1], "in");
    struct login_endpoint endpoint = {.oauth = {.url = words.count ? words.items[0] : "",
                                                .entry = has_entry ? words.items[2] : ""}};
    struct login_oauth *oauth = &endpoint.oauth;

    for (size_t i = has_entry ? 3 : 1; i < words.count; i++)
        if (!set_field(oauth, words.items[i], error))
            return false;
    if (!oauth->fields[LOGIN_ACCESS_TOKEN] || !oauth->fields[LOGIN_REFRESH_TOKEN])
        return error_set(error, "expected URL [in ENTRY] access_token=FIELD refresh_token=FIELD");
    if (!strchr(oauth->url, '{') && !strpbrk(oauth->entry, "*?[") &&
        !login_spec_add_endpoint(spec, oauth->url, &endpoint.requests, error))
        return false;
    endpoint.words = words;
    words = (strings){0};
    vec_push(&spec->endpoints, endpoint);
    return true;
}

bool login_spec_lock(struct policy *policy, const struct line *line, struct error *error)
{
    struct login_spec *spec = spec_for(policy);
    char *path = values_expand(policy, line, line->value, error);

    if (path)
        vec_push(&spec->locks, path);
    return path != NULL;
}

/* No sign-in can come from the box, so the hosts are inspected only once there is a key. */
bool login_spec_keychain(struct policy *policy, const struct line *line, struct error *error)
{
    struct login_spec *spec = spec_for(policy);
    struct secret checked = {0};
    bool valid = secret_add_host(&checked, line->value, line->origin, error);

    ruleset_free(&checked.hosts);
    free(spec->keychain_hosts);
    spec->keychain_hosts = xstrdup(line->value);
    return valid;
}

struct login_spec *login_spec_find(const struct policy *policy, const char *real)
{
    vec_each (spec, &policy->logins) {
        autofree char *moved = policy_real_path(policy, (*spec)->path);
        autofree char *canonical = path_canonical(moved);

        if (string_equal(canonical, real))
            return *spec;
    }
    return NULL;
}

void login_spec_describe(const struct policy *policy, const struct login_spec *spec,
                         struct text *request)
{
    vec_each (pin, &policy->login_pins)
        record_add(request, &login_rule_record, &(struct login_rule){LOGIN_RULE_PIN, *pin, NULL});
    if (!spec)
        return;
    vec_each (rule, &spec->rules)
        record_add(request, &login_rule_record, rule);
    vec_each (endpoint, &spec->endpoints)
        record_add(request, &login_oauth_record, &endpoint->oauth);
}

bool login_spec_add_hosts(const struct policy *policy, struct login_spec *spec, const char *list,
                          struct ruleset *hosts, struct error *error)
{
    struct secret token = {.name = (char *)spec->path, .origin = spec->origin};
    autostrings strings words = {0};
    bool valid = true;

    values_split_words(list, &words);
    vec_each (host, &words) {
        if (**host == '$')
            vec_push(&token.host_variables, xstrdup(*host + 1));
        else
            valid = valid && secret_add_host(&token, *host, spec->origin, error);
    }
    valid = valid && secret_add_variable_hosts(policy, &token, error);
    strings_free(&token.host_variables);
    vec_each (rule, &token.hosts.rules)
        valid = valid && secret_add_host(&spec->reach, (*rule)->text, spec->origin, error);
    *hosts = token.hosts;
    return valid;
}
