/* SPDX-License-Identifier: MIT */
/* The life of a connection from the box: classify, check the first bytes, dial, relay, close. */
#pragma once

#include "proto/gateway_proto.h"

/* Takes a listening socket, or dies. */
void connection_add_listener(int fd);
/* Handles GATEWAY_CONNECTED, and takes `fd`. */
void connection_connected(const struct gateway_message *message, int fd);
void connection_cut(uint32_t id);
void connection_server_reset(uint32_t id);
void connection_host_allowed(uint32_t id);
/* Between turns of the loop: moves connections to an overflow, if descriptors are running out. */
void connection_make_room(void);

/* The box has ended: each connection, present or still queued, closes once it has delivered. */
void connection_finish_all(void);
/* Resets every connection that has a server, and reports what is lost. */
void connection_cut_all(void);
/* Whether any connection still has a client. */
bool connection_any_open(void);
