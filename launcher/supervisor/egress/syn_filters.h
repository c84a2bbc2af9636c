/* SPDX-License-Identifier: MIT */
/*
 * Sets the filters under which a SYN waits for its server; see gateway/handshake.h. A destination
 * that takes many connections a second is spared that wait, for a short time.
 */
#pragma once

#include "proto/gateway_proto.h"

/* Call it for each socket on its way to the gateway. The caller keeps `fd`. */
void syn_filters_add(enum gateway_socket kind, int fd);
/* A SYN for this address of the box's network had no need to wait. */
void syn_filters_note_open(struct address address, uint16_t port);
