/* The server of a run's control socket. proto/control_proto.h has the protocol. */
#pragma once

#include "policy/policy.h"

/* If it cannot, it says so and the run goes on, unless it needs answers to --ask. */
void control_open(const struct policy *policy,
                  bool (*change)(const char *option, const char *rules, struct error *error));
void control_close(void);
