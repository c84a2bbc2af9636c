/* SPDX-License-Identifier: MIT */
/* --panel-key. */
#pragma once

#include "policy/policy.h"

enum {
    PANEL_KEY_NONE = -1,
};

bool panel_key_check(struct policy *policy, const struct line *line, struct error *error);
/* The key, as base/keys.h decodes it, or PANEL_KEY_NONE. */
int panel_key_of(const struct policy *policy);
