/* SPDX-License-Identifier: MIT */
#include "policy/provider_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "policy/decide.h"
#include "policy/difference.h"
#include "policy/secret.h"
#include "policy/secret_host.h"

static struct destination destination_of(const struct rule *site)
{
    struct destination to = {site->name, site->network, site->ports.items[0].first};

    if (site->target == RULE_LOCALHOST) {
        to.name = NULL;
        address_parse("127.0.0.1", &to.address);
    }
    return to;
}

static void add_option(struct text *options, const char *option, const char *value)
{
    text_printf(options, " --%s ", option);
    /* The shell is to expand the tilde. */
    text_add(options, string_after(value, "~/") ? "~/" : "");
    text_add_shell(options, string_after(value, "~/") ?: value);
}

/* Adds the option for a host that no rule speaks of. Returns whether it did. */
static bool want_site(const struct policy *policy, const struct rule *site, struct text *options)
{
    struct destination to = destination_of(site);
    struct verdict verdict = decide_destination(policy, to);
    enum outcome outcome = decide_outcome(policy, to, &verdict);
    autofree char *rule = decide_rule_for(to);

    if (outcome != OUTCOME_UNLISTED && outcome != OUTCOME_LINK_LOCAL)
        return false;
    add_option(options, "allow", rule ?: site->text);
    return true;
}

static void want_key(const struct provider_use *use, const struct rule *site, const char *name,
                     struct text *options)
{
    const struct policy *policy = use->sources->policy;
    const struct secret *secret = secret_find(policy, name);
    struct destination to = destination_of(site);
    bool is_usual = to.name && site->scheme == RULE_HTTPS && to.port == 443;
    autofree char *value = xasprintf("%s@%s", name, is_usual ? to.name : site->text);
    struct verdict verdict = decide_destination(policy, to);
    const char *own = getenv(name);

    if (policy->offline || (verdict.rule && !verdict.allowed) || provider_use_in_file(use, name))
        return;
    if (secret ? !ruleset_decide(&secret->hosts, to).allowed
               : own && *own && !provider_use_is_passed(policy, name))
        add_option(options, "secret", value);
}

void provider_check_sites(const struct provider_use *use, const strings *keys)
{
    size_t kind = use->line->option->detail;
    autotext struct text options = {0};
    bool unlisted = false;

    vec_each (site, &use->sites) {
        if ((*site)->target == RULE_SUBDOMAINS)
            continue;
        unlisted |= want_site(use->sources->policy, *site, &options);
        vec_each (key, keys)
            want_key(use, *site, *key, &options);
    }
    if (options.length == 0)
        return;
    struct destination to = destination_of(use->sites.items[0]);
    autofree char *host = decide_rule_for(to);
    autofree char *cause = provider_use_describe(use);
    difference_add(
        kind == PROVIDER_SERVICE ? DIFFERENCE_WARNS : DIFFERENCE_STOPS, provider_use_subject(use),
        error_of("%s sends the agent to %s, %s", cause, host ?: use->sites.items[0]->text,
                 unlisted ? "which no rule allows" : "where its key would not work"),
        "if you trust that host, add%s%s", options.data,
        unlisted && to.name && kind != PROVIDER_HOSTS
            ? " (--allow-private if its address is private)"
            : "");
}

static bool is_shown(const struct policy *policy, const char *path)
{
    vec_each (item, &policy->paths)
        if ((item->kind == PATH_READ || item->kind == PATH_WRITE || item->kind == PATH_SYSTEM ||
             item->kind == PATH_CONFIG || item->kind == PATH_COPY) &&
            (path_within(path, item->path) || path_within(item->path, path)))
            return true;
    return path_within(path, policy->workspace);
}

/* Whether the host has what a word names. If the box lacks that, `options` gets the remedy. */
static bool want_word(const struct provider_use *use, const char *template, struct text *options)
{
    const struct policy *policy = use->sources->policy;
    autofree char *word = agent_sources_expand(use->sources, template, use->argument, NULL);
    struct error unused;

    if (!word)
        return false;
    const char *real = string_after(word, "real:");
    const char *name = string_after(real ?: word, "$");
    if (name) {
        if (!agent_sources_get(use->sources, real ?: word, NULL))
            return false;
        if (secret_find(policy, name)
                ? real != NULL
                : !provider_use_is_passed(policy, name) && !provider_use_in_file(use, name))
            add_option(options, "env", name);
        return true;
    }
    if (strchr("~/{", *template)) {
        autofree char *path = places_expand(word, policy->folder);
        autofree char *brief = path ? places_abbreviate(path, NULL) : NULL;

        if (!path || !path_exists(path))
            return false;
        if (!is_shown(policy, path))
            add_option(options, "ro", brief);
        return true;
    }
    struct rule *site = secret_parse_host(word, &unused);
    if (site) {
        want_site(policy, site, options);
        rule_free(site);
    }
    return true;
}

void provider_check_needs(const struct provider_use *use)
{
    const strings *words = &use->clauses->words[CLAUSE_HEAD];
    const char *simplest = string_after(words->items[0], "$");
    autofree char *cause = provider_use_describe(use);
    autofree char *remedy = NULL;

    for (size_t i = 0; i < words->count; i++) {
        autotext struct text options = {0};
        bool on_host = want_word(use, words->items[i], &options);

        simplest = on_host && i == 0 ? NULL : simplest;
        while (++i < words->count && !string_equal(words->items[i], "or"))
            want_word(use, words->items[i], &options);
        if (on_host && options.length == 0)
            return;
        if (on_host && !remedy)
            remedy = text_take(&options);
    }
    if (remedy)
        difference_add(DIFFERENCE_STOPS, provider_use_subject(use),
                       error_of("with %s, the agent needs files or variables that cannot be "
                                "brokered, and that the box does not get",
                                cause),
                       "let the box read them with%s%s%s", remedy, simplest ? "; or set " : "",
                       simplest ?: "");
    else if (simplest)
        difference_add(DIFFERENCE_STOPS, provider_use_subject(use),
                       error_of("with %s, the agent needs %s in a box", cause, simplest),
                       "export %s", simplest);
}
