/* SPDX-License-Identifier: MIT */
#include "policy/provider.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/urlpath.h"
#include "policy/broker.h"
#include "policy/difference.h"
#include "policy/provider_check.h"
#include "policy/secret_value.h"

/* A key's way to an address of the user's. It is added last, so that it allows no host. */
struct route {
    char *variable;
    char *site;
    const char *origin;
};

struct grants {
    struct policy *policy;
    VEC(struct route) routes;
    strings taken; /* the keys of such addresses, which the profile's own hosts must not get */
};

static VEC(const struct secret *) found_keys;
static settings login_sites; /* by the pattern for a field */

char *provider_login_hosts(const char *field, const char *usual)
{
    struct text hosts = {0};

    vec_each (site, &login_sites)
        if (fnmatch(site->key, field, 0) == 0)
            text_printf(&hosts, "%s%s", hosts.length ? "," : "", site->value);
    if (hosts.length == 0)
        return usual ? xstrdup(usual) : NULL;
    if (usual && *usual && fnmatch("*key", field, FNM_CASEFOLD) != 0)
        text_printf(&hosts, ",%s", usual);
    return text_take(&hosts);
}

const struct secret *provider_find_key(const char *value)
{
    vec_each (secret, &found_keys)
        if (string_equal((*secret)->value, value))
            return *secret;
    return NULL;
}

bool provider_check_line(struct policy *policy, const struct line *line, struct error *error)
{
    autoclauses struct clauses clauses = clauses_split(line->value);
    const strings *words = clauses.words;
    size_t kind = line->option->detail;
    bool valid =
        words[CLAUSE_HEAD].count > 0 && words[CLAUSE_EACH].count <= 1 && !words[CLAUSE_AS].count &&
        !words[CLAUSE_WITH].count && !words[CLAUSE_IS].count &&
        (kind == PROVIDER_HOSTS || kind == PROVIDER_NEEDS || words[CLAUSE_HEAD].count == 1);

    (void)policy;
    vec_each (word, &words[CLAUSE_HEADERS])
        valid &= **word == '$';
    vec_each (word, &words[CLAUSE_KEY])
        valid &= **word == '$' || strpbrk(*word, ".{:");
    return valid ||
           error_set(error, "expected %s, not \"%s\"", line->option->argument, line->value);
}

static bool is_known(const struct provider_use *use)
{
    return use->line->option->detail == PROVIDER_HOSTS;
}

/* Whether a key may go to this line's hosts. The user's own address claims it. */
static bool claim(struct grants *grants, const struct provider_use *use, const char *key)
{
    if (!is_known(use))
        vec_push(&grants->taken, xstrdup(key));
    return !is_known(use) || !strings_contain(&grants->taken, key);
}

/* NULL for a value that cannot be brokered, which then stays as it is. */
static const char *broker(const struct provider_use *use, const char *name, const char *value)
{
    autotext struct text hosts = {0};
    struct error error;

    vec_each (site, &use->sites)
        text_printf(&hosts, "%s%s", hosts.length ? "," : "", (*site)->text);
    const struct secret *secret = broker_add(
        use->sources->policy,
        (struct credential){name, value, text_string(&hosts), .origin = use->line->origin}, &error);
    if (secret)
        vec_push(&found_keys, secret);
    else
        difference_add(DIFFERENCE_WARNS, name,
                       error_of("the box can read %s: %s", name, error.what), "correct the value");
    return secret ? secret->placeholder : NULL;
}

static bool is_named_by_user(const struct policy *policy, const char *name)
{
    vec_each (variable, &policy->variables)
        if (variable->layer > LAYER_PROFILE && string_equal(variable->name, name))
            return true;
    return false;
}

/* Appends "Name: value" or "name=value", with a placeholder for any credential in it. */
static void add_header(const struct provider_use *use, const char *variable, char *header,
                       struct text *out)
{
    size_t length = strcspn(header, ":=");
    autofree char *name = xstrndup(header, length);
    autofree char *label = xasprintf("%s:%s", variable, string_trim(name));
    const char *token =
        header[length] ? provider_use_token(name, string_trim(header + length + 1)) : NULL;
    autowiped char *value = xstrdup(token ?: "");

    /* OpenTelemetry's values, which follow "=", are percent-encoded. */
    if (header[length] == '=')
        urlpath_decode(value);
    const char *placeholder = token ? broker(use, label, value) : NULL;
    text_add_bytes(out, header, placeholder ? (size_t)(token - header) : strlen(header));
    text_add(out, placeholder ?: "");
}

static void grant_headers(struct grants *grants, const struct provider_use *use, const char *name)
{
    autowiped char *copy = xstrdup(getenv(name) ?: "");
    struct text masked = {0};

    if (!*copy || !claim(grants, use, name) || is_named_by_user(grants->policy, name))
        return;
    for (char *rest = copy; rest;) {
        char separator = rest[strcspn(rest, ",\n")];

        add_header(use, name, strsep(&rest, ",\n"), &masked);
        text_add_bytes(&masked, &separator, separator != '\0');
    }
    vec_push(&grants->policy->variables,
             (struct policy_variable){xstrdup(name), text_take(&masked), use->line->origin,
                                      LAYER_PROFILE});
}

static void grant_key(struct grants *grants, const struct provider_use *use, const char *name)
{
    const char *origin = use->line->origin;
    struct secret *secret = secret_offer(grants->policy, name, origin);
    struct error error;

    vec_each (site, &use->sites) {
        if (!is_known(use))
            vec_push(&grants->routes,
                     (struct route){xstrdup(name), xstrdup((*site)->text), origin});
        else if (!secret_add_host(secret, (*site)->text, origin, &error))
            die_because(&error, "%s", origin);
    }
}

static void grant_logins(const struct provider_use *use)
{
    vec_each (word, &use->clauses->words[CLAUSE_KEY]) {
        const char *template = string_after(*word, PROVIDER_LOGIN);
        autofree char *field =
            template ? agent_sources_expand(use->sources, template, use->argument, NULL) : NULL;

        for (size_t i = 0; field && i < use->sites.count; i++)
            settings_add(&login_sites, field, use->sites.items[i]->text);
    }
}

static void allow_sites(struct policy *policy, const struct provider_use *use)
{
    struct error error;

    vec_each (site, &use->sites) {
        struct rule *rule = rule_parse((*site)->text, RULE_ALLOW, &error);

        if (rule)
            rule->origin = use->line->origin;
        if (!rule || !ruleset_add(&policy->rules, rule, &error))
            die_because(&error, "%s", use->line->origin);
    }
}

static void grant(const struct provider_use *use, void *context)
{
    struct grants *grants = context;
    autostrings strings variables = {0};
    autosettings settings literals = {0};

    provider_use_keys(use, &variables, &literals);
    vec_each (literal, &literals)
        if (claim(grants, use, literal->key))
            broker(use, literal->key, literal->value);
    vec_each (name, &variables)
        if (claim(grants, use, *name))
            grant_key(grants, use, *name);
    vec_each (name, &use->clauses->words[CLAUSE_HEADERS])
        grant_headers(grants, use, *name + 1);
    grant_logins(use);
    /* Without a condition, it is a key that allows the hosts, as with a "secret" line. */
    if (is_known(use) && use->clauses->words[CLAUSE_IF].count > 0)
        allow_sites(grants->policy, use);
}

static void check(const struct provider_use *use, void *context)
{
    autostrings strings variables = {0};
    autosettings settings literals = {0};
    strings keys = {0};

    if (use->line->option->detail == PROVIDER_NEEDS) {
        provider_check_needs(use);
        return;
    }
    provider_use_keys(use, &variables, &literals);
    vec_each (name, &variables)
        if (claim(context, use, *name))
            vec_push(&keys, *name);
    if (!is_known(use) || use->clauses->words[CLAUSE_IF].count > 0)
        provider_check_sites(use, &keys);
    free(keys.items);
}

/* The user's own addresses come first, since they claim keys. */
static void visit_lines(const struct agent_sources *sources, enum provider_line last,
                        void (*visit)(const struct provider_use *, void *), struct grants *grants)
{
    for (size_t kind = PROVIDER_URL; kind <= last; kind++)
        vec_each (line, &sources->policy->lines)
            if (line->option->apply == provider_check_line && line->option->detail == kind)
                provider_use_each(sources, line, visit, grants);
    strings_free(&grants->taken);
}

static void read_sources(struct agent_sources *sources)
{
    vec_each (line, &sources->policy->lines) {
        if (line->option->apply == provider_check_line)
            provider_use_note_keys(sources, line);
        else if (line->option->apply == agent_sources_check)
            agent_sources_note_keys(sources, line->value);
    }
    vec_each (line, &sources->policy->lines)
        if (line->option->apply == agent_sources_check)
            agent_sources_add_line(sources, line);
}

static bool add_routes(struct grants *grants, struct error *error)
{
    bool added = true;

    vec_each (route, &grants->routes) {
        struct secret *secret = secret_find(grants->policy, route->variable);

        added = added && (!secret || secret_add_host(secret, route->site, route->origin, error));
        free(route->variable);
        free(route->site);
    }
    free(grants->routes.items);
    return added;
}

bool provider_settle(struct policy *policy, struct error *error)
{
    __attribute__((cleanup(agent_sources_free))) struct agent_sources sources = {.policy = policy};
    struct grants grants = {.policy = policy};
    bool has_lines = false;

    vec_each (line, &policy->lines)
        has_lines |= line->option->apply == provider_check_line;
    if (!has_lines)
        return secret_settle(policy, error);
    read_sources(&sources);
    visit_lines(&sources, PROVIDER_HOSTS, grant, &grants);
    if (!secret_settle(policy, error) || !add_routes(&grants, error))
        return false;
    if (sources.project_matters) {
        agent_sources_free(&sources);
        sources = (struct agent_sources){.policy = policy, .with_project = true};
        read_sources(&sources);
    }
    visit_lines(&sources, PROVIDER_NEEDS, check, &grants);
    if (sources.unreadable)
        difference_add(DIFFERENCE_WARNS, sources.unreadable,
                       error_of("cannot parse %s, so a provider that it names is not allowed",
                                sources.unreadable),
                       "correct the file");
    return true;
}
