/* SPDX-License-Identifier: MIT */
/* Finds the words that may name a file. Pure. */
#pragma once

#include "base/reference.h"

typedef VEC(struct reference) references;

struct reference_rules {
    VEC(struct reference_rule) roles;
    VEC(struct reference_scope) scopes;
};

/*
 * Appends at most REFERENCE_MAX_COUNT. The last rule that matches a key gives its role. False if
 * the text is not valid JSON where that is the format, or if there are more.
 */
bool references_find(const char *text, enum reference_format format,
                     const struct reference_rules *rules, references *found);
void references_free(references *found);
