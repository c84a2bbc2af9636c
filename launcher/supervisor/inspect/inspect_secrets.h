/* SPDX-License-Identifier: MIT */
/* The secrets that the inspector puts into requests, and which of them have a value now. */
#pragma once

#include "policy/secret.h"

enum {
    INSPECT_MAX_SECRETS = 64,
    INSPECT_MAX_VALUE = 8192, /* bytes in a secret's value, and in its placeholder */
};

/* It is the caller's, and lasts as long as the process. */
struct inspect_secret {
    const char *name;
    /* Visible ASCII, and not part of another. At the value's length, replies keep their framing. */
    const char *placeholder;
    /*
     * The value goes where these rules allow, under their check: "https://api.example" is TLS on
     * 443, and only an http:// rule sends it in the clear. `standing` holds for every inspectable
     * port of such a host. The rules allow nothing by themselves.
     */
    struct ruleset hosts;
    bool shares_hosts; /* the box also has a login, so its hosts take other credentials too */

    /*
     * A request needs the value, and there is none. Call inspect_secret_set() or
     * inspect_secret_fail(), now or later; until then requests wait and this is not called again.
     */
    void (*wanted)(struct inspect_secret *secret);
    /* Called for each request that is sent with the value. */
    void (*used)(struct inspect_secret *secret, const char *host);
    /* Called for each request that is refused for its credentials, or for lack of the value. */
    void (*refused)(struct inspect_secret *secret, const char *host);
    enum secret_standing standing;
};

/*
 * Call after identity_assume() and loop_init(), since it starts the inspector, and before
 * inspect_prepare(). False past the limit.
 */
bool inspect_secret_add(struct inspect_secret *secret);
/* Sets or replaces the value, which has no control characters. The caller may wipe its copy. */
void inspect_secret_set(struct inspect_secret *secret, const char *value);
/* No request that is judged from now on gets the value. Replies are still cleared of it. */
void inspect_secret_withdraw(struct inspect_secret *secret);
/* Refuses the requests that wait. `reason`, such as "it has expired", is shown to the box. */
void inspect_secret_fail(struct inspect_secret *secret, const char *reason);

/* The rest serves inspect_requests.c, and takes sets of secrets with a bit for each. */

/* The secrets that belong to a host, whatever its port. */
uint64_t secret_bits_of(struct destination to);
/* Those that may be sent on a connection with this check. */
uint64_t secret_bits_for(struct destination to, enum gateway_check check);
/* Those of `set` that have no value now. */
uint64_t secret_bits_missing(uint64_t set);
/* Whether any of `set` shares its hosts with a login. */
bool secret_bits_share(uint64_t set);
/* Those of `set` that have this standing. */
uint64_t secret_bits_standing(uint64_t set, enum secret_standing standing);
/* The first of a set that is not empty. */
const struct inspect_secret *secret_bits_first(uint64_t set);

/* Asks for values. `settled` is called, perhaps at once, for each that comes or has a `failure`. */
void secret_bits_want(uint64_t set, void (*settled)(uint64_t secret, const char *failure));
void secret_bits_used(uint64_t set, const char *host);
void secret_bits_refused(uint64_t set, const char *host);
