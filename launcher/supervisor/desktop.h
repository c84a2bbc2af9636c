/* Desktop notifications, through notify-send where there is one. */
#pragma once

#include "policy/policy.h"

/* Does nothing if the last was a moment ago. `body` holds no markup. */
void desktop_notify(const struct policy *policy, const char *title, const char *body);
