/* SPDX-License-Identifier: MIT */
/*
 * The gVisor tier. Init's child is a shim, which stands in for the command. It starts runsc in a
 * user namespace of its own, so that even a captured gVisor cannot undo the box's mounts or change
 * its network. The first process inside gVisor is the guest's init, which starts the command.
 *
 *     init -- shim -- runsc -- [ guest's init -- command ]
 */
#pragma once

#include "proto/guest_proto.h"
#include "tiers/tier.h"

#define GVISOR_RUNSC GUEST_ROOT "/runsc"
#define GVISOR_ERRORS GUEST_ROOT "/errors"

extern const struct tier tier_gvisor;

/* Writes the OCI bundle's config.json into GUEST_ROOT, or dies. */
void gvisor_write_bundle(const struct plan *plan, bool terminal);
/* Writes what `runsc exec` needs to start a further guest, and returns the path; or dies. */
char *gvisor_write_process(const char *link_name, bool terminal);
/* Whether the guest would see, with its access, a bind mount that the box gets later. */
bool gvisor_passes_on(const struct plan *plan, const struct mount *view);
/* The tier's share(). */
void gvisor_share(const struct plan *share, struct tier_call *call);
/*
 * The shim's main function. `users` is the user namespace for runsc. A shim that `joins` runs its
 * command in the guest that the first has started.
 */
_Noreturn void gvisor_shim(const struct plan *plan, char **argv, int users, bool joins,
                           void (*stopped)(int signal));
