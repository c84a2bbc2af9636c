/* SPDX-License-Identifier: MIT */
/* The shim of the virtual machine tier, which carries one command's streams and signals. */
#pragma once

#include "tiers/vm/machine.h"

/* The first command's shim starts the monitor. `plan` may differ from the machine's for others. */
_Noreturn void proxy_main(const struct vm_machine *machine, const struct plan *plan, char **argv,
                          bool is_first, void (*stopped)(int signal));
