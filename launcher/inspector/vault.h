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
 * These add to `list` what puts present values in, and what takes present and recent values out.
 * The strings are borrowed until the next vault_set(), so free only the list's `items`.
 */
void vault_list_inward(uint64_t secrets, swaps *list);
void vault_list_outward(uint64_t secrets, swaps *list);

void vault_wipe(void);
