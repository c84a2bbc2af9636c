/* SPDX-License-Identifier: MIT */
/* Keys that stand for lines of other keys: ro-try, rw-try and env-file. */
#pragma once

#include "policy/policy.h"

bool shorthand_is(const struct line *line);
/* Puts the lines that each such line of `layer` stands for at its place. */
bool shorthand_expand(struct policy *policy, lines *layer, struct error *error);
