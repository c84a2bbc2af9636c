/* SPDX-License-Identifier: MIT */
/* Applies lines to a policy, along with the presets that their rules name by "@NAME". */
#pragma once

#include "policy/policy.h"

/* Applies a line of a file, or a change to a running box. The policy takes the line's strings. */
bool policy_apply(struct policy *policy, struct line line, struct error *error);
/* Sets `error` to `cause`, prefixed with where the line was written. Returns false. */
bool policy_blame(const struct line *line, const struct error *cause, struct error *error);
