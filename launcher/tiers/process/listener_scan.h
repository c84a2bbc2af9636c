/* SPDX-License-Identifier: MIT */
/* Finds the TCP listeners of a box's network, in the tables that the kernel writes. */
#pragma once

#include <sys/types.h>

#include "base/ports.h"

/* Adds the ports that are open on the loopback of `process`. It is cheap enough to call often. */
void listener_scan(pid_t process, ports *found);
