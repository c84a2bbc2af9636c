/* SPDX-License-Identifier: MIT */
/* Asks the user whether to open a box's address in their browser, and lets the browser back in. */
#pragma once

#include "policy/policy.h"

/* `failure` is NULL if the address was opened. */
typedef void browser_done(unsigned caller, const struct error *failure);

/* Calls `done` with `caller` once, perhaps before it returns. */
void browser_ask(const struct policy *policy, const char *url, browser_done *done, unsigned caller);
