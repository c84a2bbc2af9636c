/* SPDX-License-Identifier: MIT */
/* Takes an allowed connection to its server: by a lookup and a dial, or through a proxy. */
#pragma once

#include "supervisor/egress/outbound_state.h"

/* Finds the upstream proxy, if the rules now let anything leave the machine. */
bool outbound_route_prepare(const struct policy *policy, struct error *error);
/* It ends with the connection handed over, denied or failed. */
void outbound_route_connect(struct outbound *outbound);
