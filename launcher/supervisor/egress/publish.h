/* --publish: relays connections from the host's loopback to the box's. It reads none of it. */
#pragma once

#include "policy/policy.h"

/* Takes the host's ports; or dies. `box_ipv6` says whether the box has ::1. */
void publish_open(const struct policy *policy, bool box_ipv6);
/* The box has ended: takes no more connections. Each closes once it has delivered the box's bytes.
 */
void publish_drain(void);
bool publish_any_open(void);
/* Resets what is still open, and reports what is lost. */
void publish_cut_all(void);
