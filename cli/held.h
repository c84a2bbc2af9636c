/* SPDX-License-Identifier: MIT */
/* agentjail diff, apply and discard with --held, and the question at the end of a run. */
#pragma once

#include "cli/parser.h"

int held_diff(const struct args *args);
int held_apply(const struct args *args);
int held_discard(const struct args *args);
