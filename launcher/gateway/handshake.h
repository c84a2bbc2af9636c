/* SPDX-License-Identifier: MIT */
/*
 * A listener would complete a handshake at once, so every allowed port would look open. Its filter
 * therefore drops a SYN, which a raw socket brings here. The SYN waits while the supervisor
 * connects to the server, and is then either sent again with a mark that the filter passes, or
 * reset.
 */
#pragma once

#include "formats/net/packet.h"
#include "gateway/acceptor.h"

/* Takes a SYN that arrived on the raw socket `from`. */
void handshake_hold(struct acceptor *from, const struct packet_syn *syn);
