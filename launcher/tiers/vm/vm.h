/* SPDX-License-Identifier: MIT */
/*
 * The virtual machine tier. QEMU and a file server run inside the usual box, each in a user
 * namespace of its own. The guest's root folder is the box's and its network ends in the box's, so
 * the plan's limits hold whatever the guest's kernel does.
 *
 *     init -- shim -- monitor -+- virtiofsd
 *                              +- QEMU -- [ guest's init -- leader -- command ]
 *
 * The monitor holds the host's side of the link. Shims and the supervisor connect to VM_SERVICE and
 * send a purpose of proto/vm_proto.h, and the monitor makes a channel of the connection.
 */
#pragma once

#include "tiers/tier.h"

extern const struct tier tier_vm;
