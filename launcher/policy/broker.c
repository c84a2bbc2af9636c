/* SPDX-License-Identifier: MIT */
#include "policy/broker.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "policy/placeholders.h"
#include "policy/secret_value.h"

/* Drops a URL's user, password, path and query. */
static char *site_of(const char *url)
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    size_t length = strcspn(host, "/?#");
    const char *at = memrchr(host, '@', length);
    const char *start = at ? at + 1 : host;

    return xasprintf("%.*s%.*s", (int)(host - url), url, (int)(host + length - start), start);
}

static bool add_hosts(struct secret *secret, const char *hosts, struct error *error)
{
    autowiped char *list = xstrdup(hosts);

    for (char *rest = list, *word; (word = strsep(&rest, ","));) {
        autofree char *site = site_of(string_trim(word));

        if (!secret_add_host(secret, site, secret->origin, error))
            return false;
    }
    return true;
}

/* A name is one word in the log and in the file of placeholders. */
static char *unused_name(const struct policy *policy, const char *wanted)
{
    autofree char *word = string_escaped(wanted);

    for (char *blank; (blank = strchr(word, ' '));)
        *blank = '_';
    char *name = xstrdup(word);
    for (unsigned number = 2; secret_find(policy, name); number++) {
        free(name);
        name = xasprintf("%s_%u", word, number);
    }
    return name;
}

static struct secret *find_equal(const struct policy *policy, const struct credential *found)
{
    vec_each (secret, &policy->secrets)
        if (string_equal((*secret)->value, found->value) &&
            (*secret)->source == SECRET_DISCOVERED && (*secret)->standing == found->standing &&
            (*secret)->is_variable == found->as_variable &&
            (!found->placeholder || string_equal((*secret)->placeholder, found->placeholder)))
            return *secret;
    return NULL;
}

const struct secret *broker_add(const struct policy *policy, struct credential found,
                                struct error *error)
{
    struct secret *secret = find_equal(policy, &found);
    struct error cause;

    if (secret)
        return add_hosts(secret, found.hosts, error) ? secret : NULL;
    if (!secret_value_check(found.value, strlen(found.value), &cause)) {
        error_set(error, "the value of %s %s", found.name, cause.what);
        return NULL;
    }
    /* While the policy loads, the list also has secrets that the run will not have. */
    if (policy->settled && policy->secrets.count >= SECRET_MAX_COUNT) {
        error_set(error, "a run may have %d secrets at most", SECRET_MAX_COUNT);
        return NULL;
    }
    struct secret fresh = {.origin = xstrdup(found.origin ?: "configuration"),
                           .source = SECRET_DISCOVERED,
                           .standing = found.standing,
                           .is_variable = found.as_variable};
    if (!add_hosts(&fresh, found.hosts, error)) {
        ruleset_free(&fresh.hosts);
        free((char *)fresh.origin);
        return NULL;
    }
    fresh.name = unused_name(policy, found.name);
    fresh.value = secret_value_keep(found.value);
    fresh.placeholder = found.placeholder ? xstrdup(found.placeholder)
                                          : placeholders_choose(policy, fresh.name, found.value);
    secret = xcalloc(1, sizeof(*secret));
    *secret = fresh;
    /* The list of secrets is the one part of a policy that planning adds to. */
    vec_push(&((struct policy *)policy)->secrets, secret);
    return secret;
}

static bool covers_name(const struct rule *wide, const struct rule *narrow)
{
    autofree char *suffix = xasprintf(".%s", wide->name);

    return wide->target == RULE_SUBDOMAINS && string_ends_with(narrow->name, suffix);
}

static bool may_overlap(const struct rule *rule, const struct rule *host)
{
    if (!host->name)
        return !rule->name;
    if (!rule->name)
        return rule->target == RULE_ANY_NAME;
    return string_equal(rule->name, host->name) || covers_name(rule, host) ||
           covers_name(host, rule);
}

static bool allows_any(const struct ruleset *rules, const struct ruleset *hosts)
{
    vec_each (rule, &rules->rules)
        vec_each (host, &hosts->rules)
            if (rule_allows(*rule) && may_overlap(*rule, *host))
                return true;
    return false;
}

static bool allows_named(const struct ruleset *rules, const char *hosts)
{
    struct secret trial = {0};
    struct error ignored;

    add_hosts(&trial, hosts, &ignored);
    bool allowed = allows_any(rules, &trial.hosts);
    ruleset_free(&trial.hosts);
    return allowed;
}

bool broker_is_in_reach(const struct policy *policy, const struct secret *secret)
{
    return policy->ask || allows_any(&policy->rules, &secret->hosts);
}

bool broker_hosts_are_allowed(const struct policy *policy, const char *hosts)
{
    return allows_named(&policy->rules, hosts);
}

bool broker_hosts_are_exclusive(const struct policy *policy, const char *hosts)
{
    vec_each (secret, &policy->secrets)
        if ((*secret)->standing == SECRET_EXCLUSIVE && allows_named(&(*secret)->hosts, hosts))
            return true;
    return false;
}
