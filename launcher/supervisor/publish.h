/* --publish: relays connections from the host's loopback to the box's. It reads none of it. */
#pragma once

#include "policy/policy.h"

/* Takes the host's ports; or dies. `box_ipv6` says whether the box has ::1. */
void publish_open(const struct policy *policy, bool box_ipv6);
/* The box has ended: delivers what its servers had already sent. It may run the event loop. */
void publish_finish(void);
