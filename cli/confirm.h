/* SPDX-License-Identifier: MIT */
/* A subcommand's question of yes or no. */
#pragma once

#include <stdbool.h>

/* Whether both stdin and stdout are terminals. */
bool confirm_can_ask(void);
/* Only "y" and "yes" are a yes. */
bool confirm_ask(const char *question);
