/* SPDX-License-Identifier: MIT */
/*
 * Follows an agent to the model provider that its variables and settings choose: allows the host,
 * and brokers the key to it. See agentjail.conf(5) for the form of the profile's lines.
 *
 * Only the user's own settings grant anything. The lines are then read again with the project's
 * settings too, and whatever the agent would lack is recorded as a difference.
 */
#pragma once

#include "policy/provider_use.h"

/* Only checks one of those lines. */
bool provider_check_line(struct policy *policy, const struct line *line, struct error *error);
/* Once every line is applied. It includes secret_settle(), and fails as that does. */
bool provider_settle(struct policy *policy, struct error *error);
/* The secret for a key that was found in the agent's settings, which decide its hosts; or NULL. */
const struct secret *provider_find_key(const char *value);
/*
 * The hosts for a field of a login, as a list with commas that the caller owns; or NULL. They are
 * the addresses that lines give it, and for any token but a gateway's key also the `usual` ones.
 */
char *provider_login_hosts(const char *field, const char *usual);
