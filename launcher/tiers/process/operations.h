/* The supervisor's operations on a box whose mounts, network and processes the host's kernel has.
 */
#pragma once

#include "tiers/tier.h"

extern const struct tier_operations operations_in_namespaces;

/* The rest is for the namespaces around any tier, and needs attach() first. */

/* For a child: joins the box's user namespace, with every capability there; or dies. */
void operations_join_users(void);
/* The result is a non-blocking TCP socket of the box's network. EPIPE means that init is gone. */
void operations_make_socket(int family, struct tier_call *call);
