/* SPDX-License-Identifier: MIT */
/* The lookups that are not simply for a name's address. Pure functions, as in decide.h. */
#pragma once

#include "policy/policy.h"

struct lookup_verdict {
    enum {
        LOOKUP_PLAIN,
        /* SRV or TXT records to ask the host's resolver for. The box chose no byte of the query. */
        LOOKUP_RECORDS,
        /* It would be that, if a rule spelled out `host`. */
        LOOKUP_UNNAMED,
        /* A name that programs try by themselves beside an allowed one. It does not exist. */
        LOOKUP_HARMLESS,
    } kind;
    const char *host;        /* the end of `name`, after labels such as _mongodb._tcp */
    const struct rule *rule; /* with LOOKUP_RECORDS, the one that allows it */
};

/* `name` and `own`, which is the machine's host name, are normalized. */
struct lookup_verdict lookup_decide(const struct policy *policy, const char *name, uint16_t type,
                                    const char *own);
