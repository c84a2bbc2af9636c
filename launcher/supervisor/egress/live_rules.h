/* A live change to the rules. It is applied whole, or not at all. */
#pragma once

#include "policy/policy.h"

/*
 * Applies `option` ("allow", "allow-private" or "deny") and logs it. `prepare` is then asked to
 * make ready for new allow rules. An allow lifts an earlier live deny of the same spelling.
 */
bool live_rules_apply(struct policy *policy, const char *option, const char *rules,
                      bool (*prepare)(struct error *error), struct error *error);
