/* SPDX-License-Identifier: MIT */
/* JSON output through Jansson that takes any name and is safe to print on a terminal. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* A JSON string, with bytes that are not UTF-8 as \xNN; or null for NULL. The caller owns it. */
json_t *jsontext_string(const char *string);
/* Adds `value` in printable ASCII, escaped as `jq -a` does. `flags` are those of json_dumps(). */
void jsontext_add(struct text *out, const json_t *value, size_t flags);
/* Prints that and a line break on stdout, and releases `value`; or dies. */
void jsontext_print(json_t *value, size_t flags);
