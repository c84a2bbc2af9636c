/* --publish: relays connections from the host's loopback to the box's. It reads none of it. */
#pragma once

#include "policy/policy.h"

/* Takes the host's ports; or dies. */
void publish_open(const struct policy *policy);
/* The box has ended: takes no more connections. Each closes after the box's last byte. */
void publish_drain(void);
bool publish_any_open(void);
/* Resets what is still open, and reports what is lost. */
void publish_cut_all(void);
