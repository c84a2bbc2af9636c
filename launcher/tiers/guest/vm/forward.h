/* SPDX-License-Identifier: MIT */
/* Listeners in the guest that stand for the box's own. Their connections go over the link. */
#pragma once

#include "proto/vm_proto.h"

/* Covers each of the setup's Unix sockets; or dies. */
void forward_sockets(const struct vm_setup *setup);
/* Listens on those of the ports that are new, and free. */
void forward_ports(const struct vm_ports *set);
