/* SPDX-License-Identifier: MIT */
#include "policy/secret.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/duration.h"
#include "base/path.h"
#include "base/text.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/difference.h"
#include "policy/secret_host.h"

#define BLANKS " \t"

enum {
    MAX_NAME = 128,
    MAX_NAMED = 1024, /* secrets that lines mention, whether the run has them or not */
};

struct secret *secret_find(const struct policy *policy, const char *name)
{
    vec_each (secret, &policy->secrets)
        if (string_equal((*secret)->name, name))
            return *secret;
    return NULL;
}

bool secret_is_profiles(const struct secret *secret)
{
    return !secret->required && secret->source != SECRET_DISCOVERED;
}

const char *secret_source_name(const struct secret *secret)
{
    static const char *const names[] = {"variable", "file", "command", "configuration"};

    return names[secret->source];
}

static struct secret *add(struct policy *policy, const char *name)
{
    struct secret *secret = xcalloc(1, sizeof(*secret));

    secret->name = xstrdup(name);
    secret->standing = SECRET_EXCLUSIVE;
    secret->is_variable = true;
    vec_push(&policy->secrets, secret);
    return secret;
}

struct secret *secret_offer(struct policy *policy, const char *name, const char *origin)
{
    struct secret *secret = secret_find(policy, name) ?: add(policy, name);

    secret->origin = secret->origin ?: origin;
    return secret;
}

/* Splits at `mark`. The error quotes nothing, since a value may have been typed by mistake. */
static struct secret *parse_name(struct policy *policy, const struct line *line, char mark,
                                 const char **rest, struct error *error)
{
    size_t length = strspn(line->value, NAME_LETTERS);
    const char *after = line->value + length + strspn(line->value + length, BLANKS);

    *rest = *after == mark ? after + 1 + strspn(after + 1, BLANKS) : "";
    if (length == 0 || length > MAX_NAME || isdigit((unsigned char)*line->value) || !**rest) {
        error_set(error, "expected %s, where NAME is a variable's name without \"$\"",
                  line->option->argument);
        return NULL;
    }
    autofree char *name = xstrndup(line->value, length);
    struct secret *secret = secret_find(policy, name);
    if (!secret && policy->secrets.count == MAX_NAMED) {
        error_set(error, "a policy may name %d secrets at most", MAX_NAMED);
        return NULL;
    }
    return secret ? secret : add(policy, name);
}

bool secret_add_host(struct secret *secret, const char *host, const char *origin,
                     struct error *error)
{
    struct rule *rule = secret_parse_host(host, error);

    if (!rule)
        return false;
    vec_each (known, &secret->hosts.rules) {
        if (string_equal((*known)->text, rule->text)) {
            rule_free(rule);
            return true;
        }
    }
    rule->origin = origin;
    return ruleset_add(&secret->hosts, rule, error);
}

bool secret_declare(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings hosts = {0};
    const char *list;
    struct secret *secret = parse_name(policy, line, '@', &list, error);

    if (!secret || !rule_split(list, &hosts, error))
        return false;
    vec_each (host, &hosts) {
        if (**host == '$')
            vec_push(&secret->host_variables, xstrdup(*host + 1));
        else if (!secret_add_host(secret, *host, line->origin, error))
            return false;
    }
    secret->origin = line->origin;
    secret->required |= line->layer > LAYER_PROFILE;
    return true;
}

static char *unquoted(const char *text)
{
    size_t length = strlen(text);
    bool quoted =
        strchr("\"'", *text) && length > 2 && strchr(text + 1, *text) == text + length - 1;

    return quoted ? xstrndup(text + 1, length - 2) : xstrdup(text);
}

/* A user's own files may say how to get a secret that only some runs declare. */
static struct secret *setting_for(struct policy *policy, const struct line *line, char **setting,
                                  struct error *error)
{
    const char *rest;
    struct secret *secret = parse_name(policy, line, '=', &rest, error);

    if (!secret)
        return NULL;
    if (line->layer >= LAYER_FILE && !secret->undeclared)
        secret->undeclared = xasprintf("%s: %s is set for %s, which is no secret of this run",
                                       line->origin, line->option->name, secret->name);
    *setting = line->layer == LAYER_COMMAND_LINE ? xstrdup(rest) : unquoted(rest);
    return secret;
}

bool secret_set_source(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *setting = NULL;
    struct secret *secret = setting_for(policy, line, &setting, error);

    if (!secret)
        return false;
    char *colon = strchr(setting, ':');
    bool is_file = strncasecmp(setting, "file:", strlen("file:")) == 0;
    if ((!is_file && strncasecmp(setting, "cmd:", strlen("cmd:")) != 0) || !*string_trim(colon + 1))
        return error_set(error, "expected %s=file:PATH or %s=cmd:COMMAND", secret->name,
                         secret->name);
    autofree char *source = unquoted(colon + 1 + strspn(colon + 1, BLANKS));
    free(secret->from);
    secret->source = is_file ? SECRET_FILE : SECRET_COMMAND;
    secret->from = is_file ? values_expand(policy, line, source, error) : xstrdup(colon + 1);
    return secret->from != NULL;
}

bool secret_set_ttl(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *setting = NULL;
    struct secret *secret = setting_for(policy, line, &setting, error);

    return secret && duration_parse(setting, &secret->ttl_ms, error);
}

bool secret_set_revoke(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *setting = NULL;
    struct secret *secret = setting_for(policy, line, &setting, error);

    if (!secret)
        return false;
    free(secret->revoke);
    secret->revoke = xstrdup(string_after(setting, "cmd:") ?: setting);
    return true;
}

char *secret_redact(const struct line *line)
{
    int name = (int)strspn(line->value, NAME_LETTERS);
    const char *rest = line->value + name + strspn(line->value + name, BLANKS "=\"'");

    if (line->option->apply == secret_set_revoke)
        return xasprintf("%.*s=...", name, line->value);
    if (line->option->apply == secret_set_source && strncasecmp(rest, "file:", 5) != 0)
        return xasprintf("%.*s=cmd:...", name, line->value);
    return NULL;
}

/* The last "env" line, other than a profile's, that has this very name and no glob; or NULL. */
static const struct policy_variable *named_by_user(const struct policy *policy, const char *name)
{
    const struct policy_variable *found = NULL;

    vec_each (variable, &policy->variables)
        if (variable->layer > LAYER_PROFILE && string_equal(variable->name, name))
            found = variable;
    return found;
}

static bool is_wanted(const struct policy *policy, const struct secret *secret)
{
    const char *value = getenv(secret->name);

    /* Lines said how to get it, but none declared it. */
    if (!secret->origin)
        return false;
    if (secret->required || secret->source != SECRET_VARIABLE)
        return true;
    /* A profile's secret applies if its variable is set, unless the user passes that by name. */
    return value && *value && !named_by_user(policy, secret->name);
}

/*
 * A token must not turn a host that a rule opens for reading into one that can be written. But a
 * wildcard is not about this host, and allowing more must not take access away.
 */
static bool is_narrowed(const struct policy *policy, struct destination to)
{
    struct verdict verdict = ruleset_decide(&policy->rules, to);

    if (!verdict.allowed || !verdict.per_request)
        return false;
    /* This is the most specific rule that allows it. */
    const struct rule *rule = verdict.rule;
    if (rule->target == RULE_SUBDOMAINS && rule->path)
        difference_add(
            DIFFERENCE_WARNS, to.name,
            error_of("%s: \"%s\" does not limit %s, which has a secret", rule->origin, rule->text,
                     to.name),
            "to allow only those requests there, add the same rule with that host's name");
    return rule->target != RULE_SUBDOMAINS && rule->target != RULE_ANY_NAME;
}

static bool allow_host(struct policy *policy, const struct rule *host, struct error *error)
{
    struct destination to = {host->name, host->network, host->ports.items[0].first};

    if (host->target == RULE_LOCALHOST)
        address_parse("127.0.0.1", &to.address);
    if (host->target != RULE_SUBDOMAINS && is_narrowed(policy, to))
        return true;
    struct rule *rule = rule_parse(host->text, RULE_ALLOW, error);
    if (!rule)
        return false;
    rule->origin = host->origin;
    return ruleset_add(&policy->rules, rule, error);
}

/* These hosts get the value if a rule allows them. The environment allows nothing. */
bool secret_add_variable_hosts(const struct policy *policy, struct secret *secret,
                               struct error *error)
{
    vec_each (name, &secret->host_variables) {
        const struct policy_variable *set = named_by_user(policy, *name);
        const char *url = set && set->value ? set->value : getenv(*name);
        struct error cause;

        if (!url || !*url)
            continue;
        const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
        autofree char *origin = xstrndup(url, (size_t)(host - url) + strcspn(host, "/?#"));
        if (!secret_add_host(secret, origin, secret->origin, &cause))
            return error_set_because(error, &cause, "secret %s: $%s", secret->name, *name);
    }
    strings_free(&secret->host_variables);
    return true;
}

static void add_protection(struct policy *policy, enum path_kind kind, const char *path,
                           const char *origin)
{
    autofree char *real = host_resolve(path, HOST_ANY);
    struct stat info;

    /* /dev/fd/3 is another file in the box. */
    if (real && stat(real, &info) == 0 && (S_ISREG(info.st_mode) || S_ISFIFO(info.st_mode)))
        vec_push(&policy->paths,
                 (struct policy_path){
                     .kind = kind,
                     .path = xstrdup(
                         path_within(path, "/dev") || path_within(path, "/proc") ? real : path),
                     .origin = origin,
                     .layer = LAYER_SYSTEM});
}

/*
 * A command runs again while the box does, so the box must not change a script that it names, even
 * if its folder is only shared later.
 */
static void protect_scripts(struct policy *policy, const char *command)
{
    static const char *const ends[] = {" \t\n;&|<>()`=\"'", "\"", "'"};

    for (size_t i = 0; command && i < ARRAY_LEN(ends); i++) {
        autofree char *copy = xstrdup(command);

        for (char *rest = copy, *word; (word = strsep(&rest, ends[i]));) {
            autofree char *path = *word ? places_expand(word, places_home()) : NULL;
            if (path)
                add_protection(policy, PATH_PROTECT, path, "a secret's command");
        }
    }
}

static bool activate(struct policy *policy, struct secret *secret, struct error *error)
{
    vec_each (host, &secret->hosts.rules)
        if (secret->source != SECRET_DISCOVERED && !allow_host(policy, *host, error))
            return false;
    protect_scripts(policy, secret->source == SECRET_COMMAND ? secret->from : NULL);
    protect_scripts(policy, secret->revoke);
    if (secret->is_variable)
        vec_push(&policy->variables,
                 (struct policy_variable){xstrdup(secret->name), xstrdup("placeholder"),
                                          secret->origin, LAYER_BASE});
    return secret_add_variable_hosts(policy, secret, error);
}

static void discard(struct secret *secret)
{
    free(secret->name);
    ruleset_free(&secret->hosts);
    free(secret->from);
    free(secret->revoke);
    strings_free(&secret->host_variables);
    free(secret->undeclared);
    free(secret);
}

bool secret_settle(struct policy *policy, struct error *error)
{
    size_t kept = 0;

    vec_each (secret, &policy->secrets)
        if ((*secret)->undeclared && !(*secret)->origin)
            return error_set_with_fix(error, error_of("%s", (*secret)->undeclared),
                                      "add --secret %s@HOST", (*secret)->name);
    vec_each (item, &policy->secrets) {
        struct secret *secret = *item;

        if (secret->source == SECRET_FILE)
            add_protection(policy, PATH_HIDE, secret->from, "a secret's file");
        if (is_wanted(policy, secret))
            policy->secrets.items[kept++] = secret;
        else
            discard(secret);
    }
    policy->secrets.count = kept;
    vec_each (secret, &policy->secrets)
        if (!activate(policy, *secret, error))
            return false;
    return true;
}
