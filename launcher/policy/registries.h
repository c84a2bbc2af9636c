/* SPDX-License-Identifier: MIT */
/* A preset's "learn = TOOL", which the helper agentjail-registries carries out. */
#pragma once

#include "policy/policy.h"
#include "proto/registry_proto.h"

/*
 * Appends to `out` the lines for the registries that the tool in `line` is configured with, and
 * adds their credentials to the policy. See struct registry_result for `needs_default`.
 */
bool registries_discover(struct policy *policy, const struct line *line,
                         enum registry_purpose purpose, lines *out, bool *needs_default,
                         struct error *error);
/* Whether the tool's settings are in the policy already. */
bool registries_has_carried(const char *tool);
/* While this is set, a package manager is run only if the box was given its settings. */
void registries_spare_tools(bool spare);
/*
 * Records the differences that were found, now that every line that could mend one is known. If it
 * is only a guess that the tool will run, each is recorded one level lower.
 */
void registries_settle(const struct policy *policy, bool is_guess);
