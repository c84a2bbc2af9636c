/* SPDX-License-Identifier: MIT */
/* The tokens of a brokered login, as secrets of the inspector's. No value stays in this process. */
#pragma once

#include "policy/login_spec.h"
#include "supervisor/inspect/inspect_secrets.h"

struct login_secret {
    struct inspect_secret handle;
    struct login_tokens *owner;
    char *hosts;
    uint64_t digest;     /* of the inspector's value; 0 if it has none */
    uint64_t changed_at; /* by loop_now() */
    bool was_listed;
    bool awaits_consent; /* the box has signed in anew, so the real value is not what it means */
};

struct login_tokens {
    const struct policy *policy;
    struct login_spec *spec;
    const char *file;
    /* Brings the values up to date, since a request needs one that is missing. */
    void (*reload)(struct login_tokens *tokens);
    /* A value that has not changed for a while was sent. */
    void (*used_long)(struct login_tokens *tokens, uint64_t digest);

    /* The module's own. */
    VEC(struct login_secret *) secrets;
    strings reported;
    bool is_tolerant;
};

/* Makes the values those of the login_token records among `records`. */
void login_tokens_load(struct login_tokens *tokens, struct reader records);
/* Withdraws the tokens that `records` name, until login_tokens_resume() and the next load. */
void login_tokens_suspend(struct login_tokens *tokens, struct reader records);
void login_tokens_resume(struct login_tokens *tokens);
/* From now on the hosts take other credentials too. */
void login_tokens_tolerate(struct login_tokens *tokens);
/* Logs an action on a token. `host` may be NULL. */
void login_tokens_log(const char *name, const char *action, const char *host);
