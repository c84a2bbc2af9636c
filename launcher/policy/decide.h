/* SPDX-License-Identifier: MIT */
/*
 * The verdicts on what leaves a box. Each is a pure function of its arguments: this module keeps no
 * state, logs nothing and makes no system call.
 */
#pragma once

#include "policy/policy.h"

enum {
    /* From this port up, the box's own servers share the ports that the rules listen on. */
    FIRST_SHARED_PORT = 1024,
};

/* It stands in a verdict for the rule that --audit does without. */
extern const struct rule decide_audit_rule;

/* The verdict on a connection, or with port 0 on a lookup. A slot with no name is refused. */
struct verdict decide_destination(const struct policy *policy, struct destination to);
/* What that would be without --audit. */
struct verdict decide_enforced(const struct policy *policy, struct destination to);

enum outcome {
    OUTCOME_ALLOWED,
    OUTCOME_ASK, /* the connection is held until the user answers */
    OUTCOME_DENIED,
    OUTCOME_OFFLINE,
    OUTCOME_LINK_LOCAL,
    OUTCOME_UNLISTED,
};

/* What becomes of a destination that got `verdict` from decide_destination(). */
enum outcome decide_outcome(const struct policy *policy, struct destination to,
                            const struct verdict *verdict);
/* The verdict on a held connection that the user lets through once. */
struct verdict decide_granted(const struct policy *policy, struct destination to);
/* The check that a plain rule for `to` would demand. */
enum gateway_check decide_usual_check(struct destination to);
/* Adds the ports that --ask or --audit listens on, whatever the rules. */
void decide_add_asked_ports(const struct policy *policy, ports *set);

/* Why an address that an allowed name resolved to may not be dialled. */
struct objection {
    const char *reason; /* NULL if it may be dialled */
    const struct rule *rule;
    bool only_private; /* --allow-private would lift it */
};

/* `own` says that the address belongs to one of the host's interfaces. */
struct objection decide_resolved(const struct policy *policy, const struct verdict *verdict,
                                 struct address address, uint16_t port, bool own);

/*
 * The rule that denies the host that an unchecked connection to `to` names, or NULL. `claimed` is a
 * name or an address, and `port` may be 0. An empty name was unreadable, so it could be any.
 */
const struct rule *decide_claim(const struct policy *policy, struct destination to,
                                const char *claimed, uint16_t port);

/* Whether a secret with these `hosts` belongs to the host of `to`. A name's port is ignored. */
bool decide_secret_guards(const struct ruleset *hosts, struct destination to);
/* The check under which that secret may be sent to `to`, or GATEWAY_CHECK_NONE if it may not. */
enum gateway_check decide_secret_check(const struct ruleset *hosts, struct destination to);

/* One request on an inspected connection. The three sets have a bit for each secret. */
struct request_facts {
    struct destination to;
    struct rule_request request;
    bool granted;      /* an answer to --ask let the connection through, so it needs no rule */
    bool ambiguous;    /* a server could read another method or path in it */
    bool foreign;      /* it carries a credential that is no placeholder */
    bool shared;       /* the box also has a login for the host */
    uint64_t carried;  /* the secrets whose placeholders it carries as credentials */
    uint64_t guarding; /* the secrets that belong to the host */
    uint64_t usable;   /* the secrets that may be sent on this connection */
    const struct policy *policy; /* for its ceiling and --audit; NULL for neither */
};

struct request_verdict {
    enum {
        REQUEST_ALLOWED,
        REQUEST_DENIED,
        REQUEST_AMBIGUOUS,
        REQUEST_UNLISTED,
        REQUEST_FOREIGN_CREDENTIAL,
        REQUEST_MISPLACED_SECRET, /* the right host, but the wrong port or no TLS */
    } outcome;
    const struct rule *rule; /* the deny rule, or NULL */
    bool muted;
    bool ruled;        /* request rules apply to the connection */
    bool unenforced;   /* only --audit allows it */
    bool only_queries; /* it is allowed only if its body is a GraphQL query */
    uint64_t secrets;  /* those for whose sake the request is refused */
};

struct request_verdict decide_request(const struct ruleset *rules,
                                      const struct request_facts *facts);

/* The narrowest plain rule that covers `to`, or NULL if none should. The caller owns it. */
char *decide_rule_for(struct destination to);
/* "HOST:PORT". The caller owns it. */
char *decide_subject(struct destination to);
/* The name under which `to` is logged, or NULL. */
const char *decide_host(struct destination to);
/* Whether `to` is an address of the loopback. */
bool decide_is_loopback(struct destination to);
