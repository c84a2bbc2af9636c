/* SPDX-License-Identifier: MIT */
#include "supervisor/login/login_tokens.h"

#include <stdlib.h>

#include "base/loop.h"
#include "policy/provider.h"
#include "supervisor/events/emit.h"
#include "supervisor/login/login_file.h"

enum {
    LONG_MS = 60000,
};

void login_tokens_log(const char *name, const char *action, const char *host)
{
    struct event event = {.kind = EVENT_SECRET};

    field_string(&event.fields, "name", name);
    field_string(&event.fields, "action", action);
    field_string(&event.fields, "host", host);
    event_emit(&event);
}

static void on_wanted(struct inspect_secret *handle)
{
    struct login_secret *secret = CONTAINER_OF(handle, struct login_secret, handle);

    secret->owner->reload(secret->owner);
    if (!secret->digest)
        inspect_secret_fail(handle, secret->awaits_consent ? LOGIN_AWAITS : LOGIN_GONE);
}

static void on_used(struct inspect_secret *handle, const char *host)
{
    struct login_secret *secret = CONTAINER_OF(handle, struct login_secret, handle);

    login_tokens_log(handle->name, "used", host);
    if (loop_now() - secret->changed_at > LONG_MS)
        secret->owner->used_long(secret->owner, secret->digest);
}

static void on_refused(struct inspect_secret *handle, const char *host)
{
    login_tokens_log(handle->name, "refused", host);
}

static void report_once(struct login_tokens *tokens, const char *name, const struct error *cause)
{
    if (strings_contain(&tokens->reported, name))
        return;
    vec_push(&tokens->reported, xstrdup(name));
    report_because(cause, "%s of the login ~/%s does not work in the box", name, tokens->file);
}

static struct login_secret *enrol(struct login_tokens *tokens, const struct login_token *token)
{
    vec_each (known, &tokens->secrets)
        if (string_equal((*known)->handle.placeholder, token->placeholder))
            return *known;
    autofree struct login_secret *secret = xcalloc(1, sizeof(*secret));
    autofree char *placeholder = xstrdup(token->placeholder);
    /* A host that the file names, such as an MCP server's, may have other users in the box. */
    bool is_tolerant = tokens->is_tolerant || token->has_own_hosts;

    secret->owner = tokens;
    secret->handle = (struct inspect_secret){
        .placeholder = placeholder,
        .wanted = on_wanted,
        .used = on_used,
        .refused = on_refused,
        .standing = is_tolerant ? SECRET_TOLERANT : SECRET_EXCLUSIVE,
    };
    if (!inspect_secret_add(&secret->handle))
        return NULL;
    secret->handle.placeholder = take_memory(&placeholder);
    secret->handle.name = xstrdup(token->name);
    vec_push(&tokens->secrets, secret);
    return take_memory(&secret);
}

/* NULL if the token goes into no header. */
static struct login_secret *secret_for(struct login_tokens *tokens, const struct login_token *token)
{
    autofree char *hosts = provider_login_hosts(token->name, token->hosts);
    struct error error;

    if (!hosts) {
        error_set_with_fix(&error, error_of("the profile names no host for it"),
                           "add `login-token = %s@HOST` to the profile, or a login-show line; see "
                           "agentjail.conf(5)",
                           token->name);
        report_once(tokens, token->name, &error);
    }
    if (!hosts || !*hosts)
        return NULL;
    struct login_secret *secret = enrol(tokens, token);
    if (!secret) {
        error_set(&error, "a run may have %d secrets at most", INSPECT_MAX_SECRETS);
        report_once(tokens, token->name, &error);
    } else if (!string_equal(secret->hosts, hosts)) {
        free(secret->hosts);
        secret->hosts = xstrdup(hosts);
        ruleset_free(&secret->handle.hosts);
        if (!login_spec_add_hosts(tokens->policy, tokens->spec, hosts, &secret->handle.hosts,
                                  &error))
            report_once(tokens, token->name, &error);
    }
    return secret;
}

static void withdraw(struct login_secret *secret)
{
    if (secret->digest)
        inspect_secret_withdraw(&secret->handle);
    secret->digest = 0;
}

/* Takes the next token, and passes over accounts. */
static bool next_token(struct reader *records, struct login_token *token)
{
    while (record_take(records, &login_account_record, &(struct login_account){0}))
        continue;
    return record_take(records, &login_token_record, token);
}

void login_tokens_load(struct login_tokens *tokens, struct reader records)
{
    vec_each (secret, &tokens->secrets)
        (*secret)->was_listed = false;
    for (struct login_token token; next_token(&records, &token);) {
        struct login_secret *secret = secret_for(tokens, &token);
        uint64_t digest = login_file_digest(token.value);

        if (!secret || secret->awaits_consent || !*token.value)
            continue;
        secret->was_listed = true;
        if (secret->digest == digest)
            continue;
        secret->digest = digest;
        secret->changed_at = loop_now();
        inspect_secret_set(&secret->handle, token.value);
    }
    vec_each (secret, &tokens->secrets)
        if (!(*secret)->was_listed)
            withdraw(*secret);
}

void login_tokens_suspend(struct login_tokens *tokens, struct reader records)
{
    for (struct login_token token; next_token(&records, &token);) {
        struct login_secret *secret = secret_for(tokens, &token);

        if (secret) {
            secret->awaits_consent = true;
            withdraw(secret);
        }
    }
}

void login_tokens_resume(struct login_tokens *tokens)
{
    vec_each (secret, &tokens->secrets)
        (*secret)->awaits_consent = false;
}

void login_tokens_tolerate(struct login_tokens *tokens)
{
    tokens->is_tolerant = true;
    vec_each (secret, &tokens->secrets)
        (*secret)->handle.standing = SECRET_TOLERANT;
}
