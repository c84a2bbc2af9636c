/* keep-logs: how long the logs in the state folder last. */
#pragma once

#include "policy/policy.h"

enum {
    RETENTION_FOREVER = 0,
    RETENTION_DEFAULT_DAYS = 30,
};

/* The option's `apply`. */
bool retention_check(struct policy *policy, const struct line *line, struct error *error);
unsigned retention_days(const struct policy *policy);
