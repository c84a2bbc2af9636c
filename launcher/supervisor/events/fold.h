/*
 * Every refusal passes through here, into the log and the summary. A flood costs bounded memory
 * and few lines: like refusals are folded into a `count`, and so are too many different ones.
 */
#pragma once

#include <sys/types.h>

#include "policy/rule.h"

enum {
    REFUSALS_SINGLY = 5,     /* like refusals that get a line each */
    REFUSALS_DISTINCT = 1024 /* different lookups, and as many connections, that are told apart */
};

/* All of it is borrowed. */
struct refusal {
    const char *host;              /* or NULL */
    const struct address *address; /* or NULL */
    uint16_t port;
    bool lookup; /* of `host`; otherwise a connection or a datagram */
    bool udp;
    bool muted;
    const char *via; /* the name that was dialled, where `host` was only claimed */
    const char *reason;
    const struct rule *rule; /* the deny rule, or NULL */
    const char *option;      /* "allow" or its kin, and the rule that would allow it; or NULL */
    const char *fix;
    const char *comm; /* with `pid`, from the hook; otherwise NULL */
    pid_t pid;
};

void refusals_add(const struct refusal *refusal);
/* Counts refusals of the hook whose details were lost. */
void refusals_add_lost(uint64_t count);
/* Writes the counts that are still held back. */
void refusals_flush(void);
