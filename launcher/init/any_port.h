/* SPDX-License-Identifier: MIT */
/* For --audit: one listener that gets the box's TCP connections to every port of every address. */
#pragma once

#include <stdbool.h>

/*
 * Call it in the box's new network namespace. The box's own addresses and port 53 stay as they are.
 * Returns the listener, or dies.
 */
int any_port_listen(bool ipv6);
