/* SPDX-License-Identifier: MIT */
/* The parent of one command in a virtual machine, and the leader of its session. */
#pragma once

#include "proto/vm_proto.h"

/* `ends` has the command's end of each of its channels, or -1, by vm_purpose. */
_Noreturn void leader_main(const int ends[VM_COMMAND + 1]);
