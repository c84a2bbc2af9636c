/* SPDX-License-Identifier: MIT */
#include "policy/suggest.h"

#include <string.h>

#include "host/host.h"
#include "policy/apply.h"
#include "policy/decide.h"
#include "policy/options.h"
#include "policy/registries.h"

enum {
    MAX_HOSTS_BYTES = 1 << 20,
};

/* The presets that only read. One that includes another comes after it. */
static struct preset {
    const char *name;
    struct policy *rules; /* an empty policy with the preset applied; NULL before the first try */
    bool asked;           /* its tool was free to run */
} presets[] = {{.name = "npm"},   {.name = "pypi"},   {.name = "cargo"}, {.name = "go"},
               {.name = "maven"}, {.name = "gradle"}, {.name = "apt"},   {.name = "github"}};

/* Running a package manager is slow, so that is done only for a host that is named after it. */
static void load(struct preset *preset, const struct policy *policy, bool ask)
{
    static char origin[] = "a suggestion";
    struct error ignored;

    if (preset->rules && (preset->asked || !ask))
        return;
    if (!preset->rules)
        preset->rules = xcalloc(1, sizeof(*preset->rules));
    preset->asked = ask;
    preset->rules->folder = policy->folder;
    preset->rules->workspace = policy->workspace;
    preset->rules->settled = true;
    registries_spare_tools(!ask);
    if (!policy_apply(preset->rules,
                      (struct line){options_find("allow"), xasprintf("@%s", preset->name), origin,
                                    LAYER_FILE},
                      &ignored))
        ruleset_free(&preset->rules->rules);
    registries_spare_tools(false);
}

/* A preset's one path on a host that serves much else does not make that host a registry. */
static const struct rule *serving_rule(struct preset *preset, const struct policy *policy,
                                       struct destination to)
{
    autofree char *label = xasprintf(".%s.", preset->name);

    load(preset, policy, strstr(to.name, preset->name) != NULL);
    struct verdict verdict = ruleset_decide(&preset->rules->rules, to);
    const struct rule *rule = verdict.rule;

    if (!verdict.allowed || !rule->methods || rule->target != RULE_NAME)
        return NULL;
    bool configured = rule->effect == RULE_ALLOW_PRIVATE;
    bool whole = string_equal(rule->path, "/*");
    return configured || whole || strstr(to.name, label) ? rule : NULL;
}

/* One mirror may serve several tools. */
static char *presets_for(const struct policy *policy, struct destination to)
{
    struct text list = {0};
    const char *last = NULL;

    for (size_t i = 0; i < ARRAY_LEN(presets); i++) {
        const struct rule *rule = serving_rule(&presets[i], policy, to);

        if (!rule || string_equal(rule->text, last))
            continue;
        text_printf(&list, "%s@%s", list.length ? "," : "", presets[i].name);
        last = rule->text;
    }
    return list.data;
}

bool suggest_is_preset(const char *rule)
{
    autofree char *copy = xstrdup(rule);

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        size_t i = 0;

        while (i < ARRAY_LEN(presets) && !string_equal(string_after(word, "@"), presets[i].name))
            i++;
        if (i == ARRAY_LEN(presets))
            return false;
    }
    return true;
}

static void add_hosts_line(struct table *known, char *line)
{
    struct address address;
    char *rest;

    line[strcspn(line, "#")] = '\0';
    string_lower(line);
    const char *first = strtok_r(line, " \t\r", &rest);
    if (!first || !address_parse(first, &address))
        return;
    for (const char *name; (name = strtok_r(NULL, " \t\r", &rest));) {
        if (table_get_string(known, name))
            continue;
        struct address *copy = xcalloc(1, sizeof(*copy));
        *copy = address;
        table_put_string(known, name, copy);
    }
}

/* The name's address by /etc/hosts, which is the one lookup that tells nobody of the name. */
static const struct address *local_address(const char *name)
{
    static struct table known;
    static bool loaded;
    autotext struct text hosts = {0};

    if (!loaded && host_read("/etc/hosts", HOST_TRUSTED, MAX_HOSTS_BYTES, &hosts))
        for (char *rest = hosts.data, *line; (line = strsep(&rest, "\n"));)
            add_hosts_line(&known, line);
    loaded = true;
    return table_get_string(&known, name);
}

static bool is_private_name(const char *name)
{
    static const char *const suffixes[] = {".internal", ".local", ".home.arpa", ".lan", ".corp"};

    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++)
        if (string_ends_with(name, suffixes[i]))
            return true;
    return false;
}

static struct objection foresee(const struct policy *policy, struct destination to)
{
    const struct address *address = local_address(to.name);

    if (address)
        return decide_resolved(policy, &(struct verdict){0}, *address, to.port ?: 443, false);
    if (string_equal(to.name, "metadata.google.internal") || string_equal(to.name, "metadata.goog"))
        return (struct objection){.reason = "the name of a metadata address"};
    return (struct objection){.only_private = is_private_name(to.name)};
}

/* A name such as "get" has to be spelt so that it is not read as a method. */
static char *spelt(const char *plain)
{
    struct error ignored;
    struct rule *rule = rule_parse(plain, RULE_ALLOW, &ignored);
    char *text = rule ? xstrdup(rule->text) : NULL;

    rule_free(rule);
    return text;
}

struct suggestion suggest_for(const struct policy *policy, struct destination to)
{
    autofree char *plain = decide_rule_for(to);
    struct suggestion suggestion = {.option = "allow"};

    if (!plain || (!to.name && ruleset_denial(&policy->rules, to.address, to.port)))
        return suggestion;
    struct objection objection = to.name ? foresee(policy, to) : (struct objection){0};
    if (objection.reason && !objection.only_private) {
        suggestion.obstacle = objection.reason;
        return suggestion;
    }
    if (to.name && !ruleset_decide(&policy->rules, to).muted)
        suggestion.rule = presets_for(policy, to);
    if (suggestion.rule)
        return suggestion;
    return (struct suggestion){.option = objection.only_private ? "allow-private" : "allow",
                               .rule = spelt(plain)};
}
