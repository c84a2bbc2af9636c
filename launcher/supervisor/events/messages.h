/* SPDX-License-Identifier: MIT */
/* Carries the supervisor's own messages to stderr, without blocking and after the box's output. */
#pragma once

#include <stdint.h>

/* Queues whole lines. */
void messages_add(const char *message);
/* Waits for the terminal and stderr, as spool_drain() does. Returns the bytes that a stall lost. */
uint64_t messages_drain(void);
