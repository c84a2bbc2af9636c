/* SPDX-License-Identifier: MIT */
#include "policy/provider_use.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "host/places.h"
#include "policy/difference.h"
#include "policy/secret.h"
#include "policy/secret_host.h"
#include "policy/secret_value.h"
#include "proto/settings_proto.h"

enum {
    MAX_EACH = 256,
};

static char *expand(const struct provider_use *use, const char *template, char **used)
{
    return agent_sources_expand(use->sources, template, use->argument, used);
}

const char *provider_use_subject(const struct provider_use *use)
{
    return use->cause ? use->cause + (*use->cause == '$') : use->line->origin;
}

static const char *file_of_variable(const struct provider_use *use, const char *name)
{
    const settings *origins = &use->sources->origins;

    return settings_get(origins, "env.%s", name)
               ?: getenv(name) ? NULL
                               : settings_get(origins, SETTINGS_DOTENV "%s", name);
}

bool provider_use_in_file(const struct provider_use *use, const char *name)
{
    return file_of_variable(use, name) != NULL;
}

char *provider_use_describe(const struct provider_use *use)
{
    const char *name = provider_use_subject(use);
    const char *file = name == use->cause ? settings_get(&use->sources->origins, "%s", name)
                                          : file_of_variable(use, name);

    return file ? xasprintf("%s (in %s)", name, file) : xstrdup(name);
}

/* A condition is a path, "REFERENCE=GLOB", a pattern for keys, or references that may be on. */
static bool holds(const struct provider_use *use, const char *condition, char **used)
{
    autofree char *text = expand(use, condition, NULL);

    if (text && strchr("~/", *text)) {
        autofree char *path = places_expand(text, "/");
        return path && path_exists(path);
    }
    char *glob = text ? strchr(text, '=') : NULL;
    if (glob) {
        *glob++ = '\0';
        const char *value = agent_sources_get(use->sources, text, used);
        return value && fnmatch(glob, value, FNM_EXTMATCH) == 0;
    }
    if (text && strchr(text, '*'))
        vec_each (setting, &use->sources->known)
            if (fnmatch(text, setting->key, 0) == 0)
                return true;
    for (char *rest = text, *reference; (reference = strsep(&rest, "|"));) {
        const char *value = agent_sources_get(use->sources, reference, used);
        const struct secret *secret =
            *reference == '$' ? secret_find(use->sources->policy, reference + 1) : NULL;

        if ((secret && secret->source != SECRET_VARIABLE) ||
            (value && fnmatch("@(0|false|no|off)", value, FNM_EXTMATCH | FNM_CASEFOLD) != 0))
            return true;
    }
    return false;
}

static bool applies(struct provider_use *use)
{
    const strings *conditions = &use->clauses->words[CLAUSE_IF];

    vec_each (condition, conditions)
        if (!holds(use, *condition, condition == conditions->items ? &use->cause : NULL))
            return false;
    vec_each (condition, &use->clauses->words[CLAUSE_UNLESS])
        if (holds(use, *condition, NULL))
            return false;
    return true;
}

/* Finds $NAME, ${NAME} or {env:NAME} in a setting. Returns its start, and sets the name and end. */
static const char *find_variable(const char *text, char **name, const char **end)
{
    for (const char *at = text; (at = strpbrk(at, "${")); at++) {
        const char *braced = string_after(at, "${") ?: string_after(at, "{env:");
        const char *start = braced ?: string_after(at, "$");
        size_t length = start ? strspn(start, NAME_LETTERS) : 0;

        if (length > 0 && !isdigit((unsigned char)*start) && (!braced || start[length] == '}')) {
            *name = xstrndup(start, length);
            *end = start + length + (braced != NULL);
            return at;
        }
    }
    return NULL;
}

bool provider_use_is_passed(const struct policy *policy, const char *name)
{
    vec_each (variable, &policy->variables)
        if (fnmatch(variable->name, name, 0) == 0)
            return true;
    return false;
}

/* Replaces the variables in an address, and passes them, since the agent will do the same. */
static char *fill_address(const struct provider_use *use, const char *address)
{
    struct policy *policy = use->sources->policy;
    struct text filled = {0};
    char *name;

    for (const char *at, *end; (at = find_variable(address, &name, &end)); address = end) {
        autofree char *reference = xasprintf("$%s", name);
        /* A project's address goes into messages, so it gets only what the box would see. */
        bool is_known = !use->sources->with_project ||
                        (provider_use_is_passed(policy, name) && !secret_find(policy, name));

        text_printf(&filled, "%.*s%s", (int)(at - address), address,
                    is_known ? agent_sources_get(use->sources, reference, NULL) ?: "" : "");
        if (use->sources->with_project)
            free(name);
        else
            vec_push(&policy->variables,
                     (struct policy_variable){name, NULL, use->line->origin, LAYER_PROFILE});
    }
    text_add(&filled, address);
    return text_take(&filled);
}

static size_t count_dots(const char *text)
{
    size_t count = 0;

    for (size_t depth = 0; *text; text++) {
        depth += (*text == '{') - (*text == '}');
        count += *text == '.' && depth == 0;
    }
    return count;
}

/* Drops a URL's user, password, path and query. NULL if what is left names no host. */
static struct rule *parse_site(const char *url)
{
    const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    size_t length = strcspn(host, "/?#");
    const char *at = memrchr(host, '@', length);
    const char *start = at ? at + 1 : host;
    autofree char *place = xstrndup(start, (size_t)(host + length - start));
    /* Local gateways print the address that they bind. A client reaches loopback by it. */
    const char *local_port = string_after(place, "0.0.0.0:");
    int scheme = (int)(host - url);
    autofree char *site = local_port ? xasprintf("%.*slocalhost:%s", scheme, url, local_port)
                                     : xasprintf("%.*s%s", scheme, url, place);
    struct error unused;

    return strpbrk(site, "*, ") ? NULL : secret_parse_host(site, &unused);
}

/* False if the address is not set. One that is set and unusable stops the run. */
static bool add_site(struct provider_use *use, const char *template)
{
    bool is_known = use->line->option->detail == PROVIDER_HOSTS;
    autofree char *used = NULL;
    autowiped char *text = expand(use, template, &used);
    struct rule *site = NULL;
    struct error unused;

    if (!text)
        return false;
    if (!is_known) {
        autowiped char *url = fill_address(use, text);

        if (!*string_trim(url))
            return false;
        site = parse_site(string_trim(url));
    } else if (!used || (count_dots(text) == count_dots(template) && !strpbrk(text, "*/:@{}"))) {
        /* A region or a resource fills in one label, and so cannot name another party's host. */
        site = secret_parse_host(text, &unused);
    }
    if (used && (!site || !is_known || !use->cause)) {
        free(use->cause);
        use->cause = take_memory(&used);
    }
    if (site) {
        vec_push(&use->sites, site);
        return true;
    }
    autofree char *cause = provider_use_describe(use);
    difference_add(use->line->option->detail == PROVIDER_SERVICE ? DIFFERENCE_WARNS
                                                                 : DIFFERENCE_STOPS,
                   provider_use_subject(use),
                   error_of("%s is not %s, so the box cannot reach it", cause,
                            is_known ? "one word of a host's name" : "an http or https URL"),
                   "correct it, or unset it");
    return false;
}

static bool add_sites(struct provider_use *use)
{
    if (use->line->option->detail == PROVIDER_NEEDS)
        return true;
    vec_each (template, &use->clauses->words[CLAUSE_HEAD])
        if (!add_site(use, *template))
            return false;
    return true;
}

/* What the stars of `pattern` match at the start of each known key, once each. */
static strings list_arguments(const settings *known, const char *pattern)
{
    size_t parts = count_dots(pattern) + 1;
    strings found = {0};

    vec_each (setting, known) {
        const char *end = setting->key;

        for (size_t i = 0; i < parts && *end; i++)
            end = strchrnul(end + (i > 0), '.');
        autofree char *start = xstrndup(setting->key, (size_t)(end - setting->key));
        if (found.count == MAX_EACH || fnmatch(pattern, start, 0) != 0)
            continue;
        const char *name = start + strcspn(pattern, "*?[\\");
        /* It will be part of a pattern itself. */
        if (!strpbrk(name, "*?[(|=") && !strings_contain(&found, name))
            vec_push(&found, xstrdup(name));
    }
    return found;
}

void provider_use_each(const struct agent_sources *sources, const struct line *line,
                       void (*visit)(const struct provider_use *use, void *context), void *context)
{
    autoclauses struct clauses clauses = clauses_split(line->value);
    const strings *each = &clauses.words[CLAUSE_EACH];
    autostrings strings arguments = {0};

    if (each->count > 0)
        arguments = list_arguments(&sources->known, each->items[0]);
    else
        vec_push(&arguments, xstrdup(""));
    vec_each (argument, &arguments) {
        struct provider_use use = {sources, line, &clauses, .argument = *argument};

        if (applies(&use) && add_sites(&use))
            visit(&use, context);
        vec_each (site, &use.sites)
            rule_free(*site);
        free(use.sites.items);
        free(use.cause);
    }
}

void provider_use_note_keys(struct agent_sources *sources, const struct line *line)
{
    autoclauses struct clauses clauses = clauses_split(line->value);

    agent_sources_note_keys(sources, line->value);
    for (size_t i = CLAUSE_HEAD; i < CLAUSE_COUNT; i++) {
        vec_each (word, &clauses.words[i]) {
            const char *name = *word + (**word == '$');
            size_t length = strspn(name, NAME_LETTERS);

            if (length > 0 && (i != CLAUSE_HEAD || name != *word))
                vec_push(&sources->keywords, xstrndup(name, length));
        }
    }
}

const char *provider_use_token(const char *header, const char *value)
{
    static const char *const words[] = {"key", "token", "auth", "secret", "passw"};
    const char *token = value;

    for (const char *at = value; *at; at++)
        token = *at == ' ' ? at + 1 : string_after(at, "%20") ?: token;
    /* These start a command that prints the key, and a file's name. */
    if (strchr("!{", *value) || strlen(token) < SECRET_VALUE_DISTINCT)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasestr(header, words[i]))
            return token;
    return NULL;
}

static void add_variable(const struct provider_use *use, const char *name, strings *variables,
                         settings *literals)
{
    autofree char *reference = xasprintf("$%s", name);
    const char *value = agent_sources_get(use->sources, reference, NULL);

    if (!*name || name[strspn(name, NAME_LETTERS)] || strings_contain(variables, name))
        return;
    vec_push(variables, xstrdup(name));
    if (value && provider_use_in_file(use, name) && provider_use_token("key", value))
        settings_add(literals, name, value);
}

/* `word` is a pattern for settings that hold a key; or after "$", the name of a variable. */
static void add_settings(const struct provider_use *use, const char *word, strings *variables,
                         settings *literals)
{
    const settings *known = &use->sources->known;

    vec_each (setting, known) {
        const char *value = setting->value;
        const char *token = provider_use_token(setting->key, value);
        autofree char *name = NULL;
        const char *end;

        if (fnmatch(word + (*word == '$'), setting->key, 0) != 0 ||
            settings_get(known, "%s", setting->key) != value)
            continue;
        if (*word == '$' || find_variable(value, &name, &end))
            add_variable(use, name ?: value, variables, literals);
        else if (token)
            settings_add(literals, setting->key, token);
    }
}

void provider_use_keys(const struct provider_use *use, strings *variables, settings *literals)
{
    vec_each (template, &use->clauses->words[CLAUSE_KEY]) {
        autofree char *word = expand(use, *template, NULL);

        if (!word || string_after(word, PROVIDER_LOGIN))
            continue;
        if (*word != '$' || strchr(word, '.')) {
            add_settings(use, word, variables, literals);
        } else {
            for (char *at = word; *at; at++)
                *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
            add_variable(use, word + 1, variables, literals);
        }
    }
}
