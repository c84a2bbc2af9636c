/* SPDX-License-Identifier: MIT */
/* The loader's side of protocol.h. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Who connected `socket`; false if it is not a Unix socket with a peer. */
bool session_peer(int socket, struct ucred *peer);
/* Tells the launcher why it will not be served. It never waits. */
void session_turn_away(int socket, const char *failure);
/*
 * Serves one launcher until it closes `socket`; the process should then exit. False if the cgroup
 * could not be removed.
 */
bool session_serve(int socket);
