/* SPDX-License-Identifier: MIT */
/* Holds a box still while the supervisor is suspended. */
#pragma once

#include <sys/types.h>

/* Traces and stops every thread below `init`. They resume when the calling process ends. */
void freezer_seize(pid_t init);
