/* SPDX-License-Identifier: MIT */
#include "plan/git_tokens.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/git_user.h"
#include "plan/mask.h"
#include "plan/protect.h"
#include "plan/survey.h"
#include "policy/broker.h"
#include "policy/difference.h"
#include "policy/secret_value.h"
#include "proto/git_config_proto.h"

#define BASIC "Authorization: Basic "

enum {
    SHORTEST_LONE_TOKEN = 20, /* before the "@" of a URL, a shorter word is a user's name */
};

struct header {
    char *site;
    char *name;
};

static VEC(struct header) headers;
static VEC(const struct secret *) brokered;

bool git_tokens_cover(const struct policy *policy, const char *host)
{
    struct destination to = {.name = host};

    vec_each (secret, &brokered)
        if (ruleset_decide(&(*secret)->hosts, to).allowed)
            return true;
    vec_each (secret, &policy->secrets)
        if ((*secret)->required && ruleset_decide(&(*secret)->hosts, to).allowed)
            return true;
    return false;
}

/* git sends every header whose URL matches, and servers refuse two of one name. */
static bool is_sent_already(const char *site, const char *name)
{
    vec_each (header, &headers)
        if (string_after(site, header->site) && strcasecmp(name, header->name) == 0)
            return true;
    return false;
}

static void decode_percents(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++) {
        bool is_escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);

        *out++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    explicit_bzero(out, strlen(out));
}

static const char *placeholder_for(const struct plan *plan, const char *config, const char *site,
                                   const char *value)
{
    autofree char *name = places_abbreviate(config, plan->policy->workspace);
    struct error error;
    const struct secret *secret = broker_add(
        plan->policy, (struct credential){name, value, site, name, .standing = SECRET_SUSPECT},
        &error);

    if (!secret) {
        difference_add(DIFFERENCE_WARNS, config,
                       error_of("git goes without a credential of %s: %s", name, error.what),
                       "pass the token with --secret");
        return NULL;
    }
    vec_push(&brokered, secret);
    return secret->placeholder;
}

/* The secret part of "USER:PASSWORD" is brokered alone, so that a reply cannot repeat it. */
static char *mask_login(const struct plan *plan, const char *config, const char *site, char *login)
{
    char *colon = strchr(login, ':');
    const char *password = colon ? colon + 1 : "";
    bool is_user = !*password || string_equal(password, "x-oauth-basic");
    bool is_whole = !is_user && strlen(password) < SECRET_VALUE_DISTINCT;

    if (colon && !is_whole)
        *colon = '\0';
    const char *placeholder =
        is_user && strlen(login) < SHORTEST_LONE_TOKEN
            ? NULL
            : placeholder_for(plan, config, site, is_user || is_whole ? login : password);
    autofree char *masked = !placeholder ? NULL
                            : is_whole   ? xstrdup(placeholder)
                            : is_user    ? xasprintf("%s:%s", placeholder, password)
                                         : xasprintf("%s:%s", login, placeholder);
    if (colon)
        *colon = ':';
    return masked ? secret_value_to_base64(masked, strlen(masked)) : NULL;
}

static char *mask_header(const struct plan *plan, const char *config,
                         const struct token_found *found, char *value)
{
    if (!*found->name) {
        decode_percents(value);
        return mask_login(plan, config, found->site, value);
    }
    if (strcasecmp(found->name, BASIC) == 0) {
        autowiped char *login = secret_value_from_base64(value);
        return mask_login(plan, config, found->site, login);
    }
    const char *placeholder = strlen(value) < SECRET_VALUE_DISTINCT
                                  ? NULL
                                  : placeholder_for(plan, config, found->site, value);
    return placeholder ? xstrdup(placeholder) : NULL;
}

static void add_header(struct plan *plan, const char *config, const struct text *bytes,
                       const struct token_found *found)
{
    autowiped char *value = xstrndup(bytes->data + found->start, found->end - found->start);
    const char *start = *found->name ? found->name : BASIC;
    autofree char *name = xstrndup(start, strcspn(start, ":"));

    /* The user's own secret for that host is the one that git sends. */
    if (!found->site || strpbrk(found->site, "\"\\\n,") || strpbrk(start, "\"\\\n") ||
        is_sent_already(found->site, name) || broker_hosts_are_exclusive(plan->policy, found->site))
        return;
    autofree char *masked = mask_header(plan, config, found, value);
    if (!masked)
        return;
    autofree char *setting =
        xasprintf("[http \"%s\"]\n\textraHeader = \"%s%s\"\n", found->site, start, masked);
    git_user_add_settings(plan, setting);
    vec_push(&headers, (struct header){xstrdup(found->site), take_memory(&name)});
}

/* actions/checkout includes a file in the runner's temporary folder, which holds its header. */
static char *checkout_file(const struct text *bytes, const struct token_found *found)
{
    autofree char *named = xstrndup(bytes->data + found->start, found->end - found->start);
    autofree char *folder = path_canonical(getenv("RUNNER_TEMP"));
    autofree char *path = *named == '/' ? host_resolve(named, HOST_CONTAINED) : NULL;

    return path && path_within(path, folder) && string_after(path_name(path), "git-credentials-")
               ? take_memory(&path)
               : NULL;
}

static void broker_config(struct plan *plan, const char *config, strings *included)
{
    struct mask_job job = {plan->policy, survey_scanner(), config, TOKEN_FILE_GIT_CONFIG, NULL};
    autotext struct text bytes = {0};
    token_ranges found = {0};
    struct error error;

    if (!file_read_exact(AT_FDCWD, config, CONFIG_MAX_BYTES, &bytes) ||
        !(strchr(bytes.data, '@') || strcasestr(bytes.data, "extraheader") || included))
        return;
    if (!mask_find(&job, &bytes, &found, &error))
        die_because(&error, "cannot look for credentials in %s", config);
    /* Outside, too, a header takes the place of the credential in a URL. */
    vec_each (one, &found)
        if (*one->name)
            add_header(plan, config, &bytes, one);
    vec_each (one, &found)
        if (!*one->name)
            add_header(plan, config, &bytes, one);
    vec_each (one, &found) {
        autofree char *path = included && !one->site ? checkout_file(&bytes, one) : NULL;

        if (path && !strings_contain(included, path) && !protect_hides(plan, path))
            vec_push(included, take_memory(&path));
    }
    free(found.items);
}

void git_tokens_plan(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    __attribute__((cleanup(strings_free))) strings included = {0};
    const char *runner = getenv("RUNNER_TEMP");
    bool allows_any = policy->ask;

    vec_each (rule, &policy->rules.rules)
        allows_any |= rule_allows(*rule);
    /* Under --push a credential serves only what that permits. */
    if (!allows_any || policy->push_branches.count > 0)
        return;
    vec_each (config, &plan->protections->configs)
        broker_config(plan, *config, runner && *runner == '/' ? &included : NULL);
    vec_each (config, &included)
        broker_config(plan, *config, NULL);
}
