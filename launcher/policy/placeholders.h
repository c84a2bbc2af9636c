/* SPDX-License-Identifier: MIT */
/*
 * Programs save the key that they are given, or that the user approved it. So where the home is
 * kept, a workspace's placeholders are kept too. They are worthless outside a box.
 */
#pragma once

#include "policy/secret.h"

/* The placeholder for a value: the one of earlier runs, if that still fits. The caller owns it. */
char *placeholders_choose(const struct policy *policy, const char *name, const char *value);
/* Stores a placeholder that a box is about to get, if the home is kept. */
void placeholders_remember(const struct policy *policy, const char *name, const char *placeholder);
/* Whether `text` holds a placeholder of this run, or of an earlier one whose home was kept. */
bool placeholders_occur_in(const struct policy *policy, const char *text);
