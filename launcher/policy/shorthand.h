/* Keys that stand for lines of other keys: ro-try, rw-try and env-file. */
#pragma once

#include "policy/policy.h"

/* Replaces each such line of `layer` with the lines that it stands for. */
bool shorthand_expand(struct policy *policy, lines *layer, struct error *error);
