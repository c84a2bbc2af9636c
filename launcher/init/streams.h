/* SPDX-License-Identifier: MIT */
/* Descriptors 0 to 2 are all that a box inherits from the host. They must lead to nothing else. */
#pragma once

#include "policy/policy.h"

/* Init calls this before it leaves the host's root. It dies if one leads to the host's files. */
void streams_confine(const struct policy *policy);
/* Dies unless each descriptor of --keep-fd came from the caller, and is of a kind that a box may
 * have. */
void streams_check_kept(const struct policy *policy);
/* Closes every descriptor from 3 up but those and `control`. */
void streams_close_others(const struct policy *policy, int control);
/* Closes those, so that the other end of a pipe sees when the command has closed its own. */
void streams_close_kept(const struct policy *policy);
