/* The box's trust in the run's CA. Nothing outside the box ever trusts it. */
#pragma once

#include "proto/fdpass.h"
#include "supervisor/box/box.h"

/* Sets the box's variables. Unless the run `inspects` already, they only keep the way open. */
void inspect_trust_plan(struct plan *plan, bool inspects);
/* Reads what the host trusts. Returns the descriptors of INSPECTOR_START; or dies. */
struct fdpass_fds inspect_trust_gather(void);
/* Once the inspector is ready: writes the files and lays them over the system's; or dies. */
void inspect_trust_install(const struct box_fds *box_fds, const char *certificate);
