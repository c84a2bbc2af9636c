/* SPDX-License-Identifier: MIT */
/* The form in which a secret's host is written. */
#pragma once

#include "policy/rule.h"

/* The rule for a name or a URL with no path, with its scheme and port spelt out; or NULL. */
struct rule *secret_parse_host(const char *host, struct error *error);
