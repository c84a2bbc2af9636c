/* SPDX-License-Identifier: MIT */
/* The run's secrets, by id. Sets of them are masks. */
#pragma once

#include "inspector/redact.h"

/* An empty `value` withdraws the present one. */
void vault_set(unsigned id, const char *placeholder, const char *value);
/* NULL for an id that is not in use. */
const char *vault_placeholder(unsigned id);
/* The secrets whose placeholders occur in `bytes`. */
uint64_t vault_find(struct http_span bytes);

/*
 * The first adds replacements from placeholders to current values; the second, from current and
 * recent values to placeholders. The strings are borrowed until the next vault_set(), so free only
 * the list's `items`.
 */
void vault_list_insertions(uint64_t secrets, replacements *list);
void vault_list_redactions(uint64_t secrets, replacements *list);

void vault_wipe(void);
