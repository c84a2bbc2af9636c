/* SPDX-License-Identifier: MIT */
/*
 * Turns a credential that was found on the host into a secret of the run. Code that loads the
 * policy or makes the plan gives the box the placeholder instead. The inspector puts the value back
 * in any header, also inside Basic credentials, of a request to one of its hosts.
 *
 * This allows no host. The inspector is started only once a rule allows one of them.
 */
#pragma once

#include "policy/secret.h"

struct credential {
    const char *name;  /* for the log and `explain`, such as ".env:STRIPE_KEY"; it is made unique */
    const char *value; /* at most SECRET_VALUE_LIMIT bytes, and no control character */
    /*
     * Separated by commas: names, "*.name", or URLs, of which only the scheme, the host and the
     * port count. Only an http:// URL gets the value in the clear.
     */
    const char *hosts;
    const char *origin;      /* a policy line's origin, or a file's path */
    const char *placeholder; /* NULL for one of the value's shape; it is stable in a kept home */
    enum secret_standing standing;
    bool as_variable; /* also sets $NAME in the box; only while the policy loads */
};

/*
 * Copies the credential and returns its secret, whose `placeholder` is for the box. A value that
 * was added before only gains the hosts. NULL, with `error`, for an unfit value or host, or past
 * SECRET_MAX_COUNT. Call it before the plan is final, and wipe your own copy of the value.
 */
const struct secret *broker_add(const struct policy *policy, struct credential found,
                                struct error *error);
/* Whether an allow rule, even a dormant one, or --ask could lead to a host of the secret. */
bool broker_is_in_reach(const struct policy *policy, const struct secret *secret);
/* Whether an allow rule covers one of `hosts`, which are as in a credential. */
bool broker_hosts_are_allowed(const struct policy *policy, const char *hosts);
/* Whether a SECRET_EXCLUSIVE secret is for one of them. */
bool broker_hosts_are_exclusive(const struct policy *policy, const char *hosts);
