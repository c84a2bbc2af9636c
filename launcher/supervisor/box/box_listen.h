/* SPDX-License-Identifier: MIT */
/*
 * A Unix socket in the box's run folder, through which a program in the box calls the supervisor.
 */
#pragma once

#include "base/loop.h"

/* Gives `listener` a non-blocking stream socket, and watches it. False, with errno, on failure. */
bool box_listen(int run_dir, const char *name, struct watch *listener);
