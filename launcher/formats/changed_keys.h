/* SPDX-License-Identifier: MIT */
/* Compares two versions of an agent's settings. Pure. */
#pragma once

#include "base/text.h"

/*
 * The first of the blank-separated `globs` that matches a dotted key whose value differs, or NULL.
 * The caller owns it. Text that cannot be parsed has no keys.
 */
char *changed_keys_match(const struct text *old, const struct text *latest, bool is_json,
                         const char *globs);
