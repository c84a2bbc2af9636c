/* SPDX-License-Identifier: MIT */
/* Makes the box trust the run's CA. Nothing outside the box ever trusts it. */
#pragma once

#include "plan/plan.h"
#include "proto/fdpass.h"
#include "tiers/call.h"

/* A file of the certificates that may vouch for a server, as PEM; or -1 with errno. */
int inspect_trust_open_anchors(const struct plan *plan);

/* Neither of these waits or dies. After a failure, begin again with the first. */

/* Reads what the host trusts, and gives the caller the descriptors for INSPECTOR_START. */
bool inspect_trust_gather(const struct plan *plan, struct fdpass_fds *fds, struct error *error);
/*
 * Once the inspector is ready: begins `call`, which writes the files into the box and bind-mounts
 * them over the system's bundle and Java's truststores. If it returns false, `call` has not begun.
 */
bool inspect_trust_install(const char *certificate, struct tier_call *call, struct error *error);
