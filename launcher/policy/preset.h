/* Presets: policy files that a rule calls up by "@NAME". */
#pragma once

#include "policy/values.h"

/*
 * Applies the preset that `line` names. Where `line` allows, all of the preset applies; where it
 * denies or mutes, it does that to what the preset would have allowed.
 */
bool preset_apply(struct policy *policy, const char *name, const struct line *line,
                  struct error *error);

/* For the table of options. The second refuses its line, which only a preset can carry out. */
value_parser preset_seed;
value_parser preset_only;
