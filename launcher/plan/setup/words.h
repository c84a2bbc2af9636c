/* SPDX-License-Identifier: MIT */
/* Expands the words of an agent's setup, and of the profile's lines about it. */
#pragma once

#include "base/reference.h"
#include "policy/policy.h"

/*
 * Expands "~", $NAME, ${NAME}, ${NAME:-DEFAULT} and {env:NAME}. A reference in `others` with the
 * key env.NAME comes before the caller's variable, whose name is added to `used`. NULL if one is
 * unset.
 */
char *words_expand(const char *word, const struct reference *others, size_t count, strings *used);
/* The length of the folders of a pattern that come before its first "*"; or its whole length. */
size_t words_fixed_length(const char *pattern);
/* As values_find_matches(). A component "**" stands for up to three folders. */
void words_find_matches(const char *pattern, strings *found);
/* The globs of a list, with "{}" as the workspace and as the current folder. */
strings words_for_project(const char *list, const struct policy *policy);
