/* SPDX-License-Identifier: MIT */
/*
 * A brokered login. The box's file has placeholders, and the inspector has the real file's tokens.
 * The box's file matters only if it shows a sign-in. A first one is stored at once; any other waits
 * for the user's consent (sign_in.h).
 */
#pragma once

#include "plan/home.h"
#include "supervisor/login/login_tokens.h"

/* One that the real file has, or had. It lasts as long as the process. */
struct broker_account {
    char *entry;
    unsigned oauth;
    char *url;
    struct ruleset requests;
    char *placeholder; /* of its refresh token */
    char *answer;      /* a token reply with placeholders; NULL once the account is gone */
    uint64_t access;   /* the digest of its access token */
    uint64_t known;    /* the same, of the one that the agent believes it has */
};

struct login_broker {
    struct login_tokens tokens; /* with the policy and the spec */
    struct home_copy paths;
    int home;
    struct text rules; /* as login_spec_describe() gives them */
    VEC(struct broker_account *) accounts;

    /* The module's own. */
    bool is_busy;
    bool warned;
    uint64_t real_digest; /* of what was loaded; with `boxed_digest`, 0 calls for a new look */
    uint64_t boxed_digest;
    uint64_t broken_digest; /* of a real file that is known to be damaged */
    struct text masked;
    bool must_fill;   /* the box's file is behind `masked` */
    bool may_sign_in; /* without consent */

    /* A sign-in that the box has made. */
    struct text given; /* a login with only what the token endpoint gave */
    char *given_entry;
    bool has_own_tokens; /* the box's file has tokens that it got elsewhere */
    uint64_t adopted;    /* the digest of the real file that holds it, if it was the first */
    uint64_t proposed;   /* the digest of what waits, or waited, for consent */
    char *waiting;       /* its id */
    char *summary;
};

/* Gives the box its file, and the inspector the tokens; or dies. The broker lasts. */
struct login_broker *login_broker_start(const struct policy *policy, struct login_spec *spec,
                                        struct home_copy paths, int home);
/* Follows a change of either file. False if it needs another pass, even without a further one. */
bool login_broker_sync(struct login_broker *broker);
/* Once the box has ended: leaves only placeholders in its file, and reports what waits. */
void login_broker_finish(struct login_broker *broker);

/* Takes the reply to a sign-in at an endpoint. Returns the box's reply, which the caller owns. */
char *login_broker_sign_in(struct login_broker *broker, unsigned oauth, const char *reply,
                           struct error *error);
bool login_broker_awaits_consent(const struct login_broker *broker, const char *entry);
