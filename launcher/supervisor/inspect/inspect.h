/*
 * The supervisor's side of request inspection. The inspector, a confined helper, ends TLS and reads
 * HTTP; this module starts it when a run first needs it, judges each request and logs it.
 *
 *     box -- gateway -- (socket pair) -- inspector -- server
 *
 * To the gateway an inspected connection is like any other, so its counting and cutting still hold.
 */
#pragma once

#include "supervisor/box/box.h"
#include "supervisor/inspect/inspect_requests.h"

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
     * 443, and only an http:// rule sends it in the clear. Every inspectable port of such a host
     * refuses credentials that the run did not provide. The rules allow nothing by themselves.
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
};

/*
 * Call after identity_assume() and loop_init(), since it starts the inspector, and before
 * inspect_prepare() or inspect_policy_changed(). False past the limit.
 */
bool inspect_secret_add(struct inspect_secret *secret);
/* Sets or replaces the value, which has no control characters. The caller may wipe its copy. */
void inspect_secret_set(struct inspect_secret *secret, const char *value);
/* No request that is judged from now on gets the value. Replies are still cleared of it. */
void inspect_secret_withdraw(struct inspect_secret *secret);
/* Refuses the requests that wait. `reason`, such as "it has expired", is shown to the box. */
void inspect_secret_fail(struct inspect_secret *secret, const char *reason);

/* Before the box is spawned: starts the inspector if it is needed; or dies. */
void inspect_prepare(const struct plan *run_plan);
/* Once the root is built, before the command starts: has the box trust the CA, if any; or dies. */
void inspect_attach(const struct box_fds *box_fds);
/* After a live change: does both of the above if they are needed for the first time; or dies. */
void inspect_policy_changed(void);
/* The box has ended: from now on the inspector reports progress to supervisor/egress/drain.h. */
void inspect_drain(void);
/* Ends the inspector, and logs what was still open. It may be called again. */
void inspect_finish(void);

/* Sets `per_request` for an allowed connection that is to be inspected, and may tighten `check`. */
void inspect_claim(const struct policy *run_policy, struct destination to, struct verdict *verdict);
/* Takes the socket of such a connection. Returns the gateway's in its place, or -1 and errno. */
int inspect_adopt(struct destination to, const struct verdict *verdict, int server,
                  struct inspected *owner);
