/* SPDX-License-Identifier: MIT */
/*
 * Keeps the gateway's sockets until the box first uses one, so that a command which stays off the
 * network needs no gateway. Nothing is read from them here.
 */
#pragma once

#include "proto/gateway_proto.h"

/*
 * Takes `fd`, and has the loop call `wake` when something waits on it. False if there is no room.
 */
bool standby_keep(enum gateway_socket kind, int fd, void (*wake)(void));
bool standby_has_traffic(void);
/* Gives each socket to `take`, in the order in which they came. */
void standby_hand_over(void (*take)(enum gateway_socket kind, int fd));
