/* SPDX-License-Identifier: MIT */
/*
 * Finds lines that parse, but do not mean what they seem to. One that seems to protect something is
 * an error. Any other gets a warning (see difference.h), so that files which once loaded still do.
 */
#pragma once

#include "policy/policy.h"

/* Checks the lines that agentjail did not ship, once all are applied. */
bool misread_check(const struct policy *policy, struct error *error);
