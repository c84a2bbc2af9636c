/* SPDX-License-Identifier: MIT */
/* --die-with-parent. */
#pragma once

#include <sys/types.h>

/* Calls `stop` with a status once `parent` has ended. Dies if that is no longer the parent. */
void parent_watch_start(pid_t parent, void (*stop)(int status));
