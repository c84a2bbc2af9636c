/* SPDX-License-Identifier: MIT */
/* Starts the two programs that serve a virtual machine. Each function may die. */
#pragma once

#include "tiers/vm/machine.h"

/* Both programs write their errors to `errors`. */
pid_t programs_start_file_server(const struct vm_machine *machine, int listener, int errors);
/* The other descriptors are connected sockets. */
pid_t programs_start_qemu(const struct vm_machine *machine, int files, int link, int console,
                          int errors);
