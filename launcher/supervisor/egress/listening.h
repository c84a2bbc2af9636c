/* SPDX-License-Identifier: MIT */
/* Which TCP ports have a server, by /proc. Nothing is dialled to find out. */
#pragma once

#include "base/ports.h"

/* Whether a server would answer at the host's localhost:PORT. It may be a moment out of date. */
bool listening_on_host(uint16_t port);
/* All such ports. */
const ports *listening_host_ports(void);
/* Whether one would at the box's own localhost. */
bool listening_in_box(uint16_t port);
