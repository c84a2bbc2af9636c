/* Decisions about destinations, and the words for a refusal. It makes no system calls. */
#pragma once

#include "policy/policy.h"
#include "supervisor/events/fold.h"

/* The verdict on a connection, or with port 0 on a lookup. A slot with no name is refused. */
struct verdict decide_destination(const struct policy *policy, struct destination to);

/* Whether a refused destination is held for --ask instead. */
bool decide_asks(const struct policy *policy, struct destination to, const struct verdict *verdict);
/* The verdict on a held connection that the user lets through once. */
struct verdict decide_granted(const struct policy *policy, struct destination to);
/* The check that a plain rule for `to` would demand. */
enum gateway_check decide_usual_check(struct destination to);
/* Adds the ports that --ask listens on, whatever the rules. */
void decide_add_asked_ports(const struct policy *policy, ports *set);

/* Why an address that an allowed name resolved to may not be dialled. */
struct objection {
    const char *reason; /* NULL if there is none */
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

/* The narrowest plain rule that covers `to`, or NULL if none should. The caller owns it. */
char *decide_rule_for(struct destination to);
/* "HOST:PORT". The caller owns it. */
char *decide_subject(struct destination to);
/* The name under which `to` is logged, or NULL. */
const char *decide_host(struct destination to);

/* Records that the policy refuses `to`. `known` holds what else is known: `lookup`, `udp`,
 * `reason`, `comm`, `pid`. */
void decide_refuse(const struct policy *policy, struct destination to, struct refusal known);
/* Records the gateway's refusal of a connection's bytes. `claimed` may be empty. */
void decide_refuse_bytes(const struct policy *policy, struct destination to,
                         enum gateway_refusal why, const char *claimed);
void decide_refuse_claim(struct destination to, const char *claimed, const struct rule *denial);
void decide_refuse_resolved(struct destination to, struct address address,
                            const struct objection *objection, bool muted);
