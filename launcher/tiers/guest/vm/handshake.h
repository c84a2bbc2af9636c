/* SPDX-License-Identifier: MIT */
/*
 * Makes a forwarded port of the guest's loopback look closed while the host's is. As in
 * gateway/handshake.h, a SYN waits until the other side has connected.
 */
#pragma once

#include "base/address.h"

/* From now on the SYNs for this listener wait, unless the guest's kernel lacks the means. */
void handshake_guard(int listener, struct address loopback, uint16_t port);
/* Takes an accepted connection if its SYN has waited, and joins it to the channel made then. */
bool handshake_join(int connection, uint16_t port, const union socket_address *peer);
