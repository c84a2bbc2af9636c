/* SPDX-License-Identifier: MIT */
/* The process that runs a virtual machine, watches it, and holds the host's side of its link. */
#pragma once

#include "tiers/vm/machine.h"

/* `service` listens at VM_SERVICE. On any failure it writes a struct error to `failures`. */
_Noreturn void monitor_main(const struct vm_machine *machine, int service, int failures);
