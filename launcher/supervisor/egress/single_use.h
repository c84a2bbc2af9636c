/* SPDX-License-Identifier: MIT */
/* The rules that the user allowed once. The first connection or request that one allows ends it. */
#pragma once

#include "policy/decide.h"

void single_use_add(struct rule *rule);
bool single_use_has(const struct rule *rule);
/* A connection is being made under `verdict`. True if that ends its rule. */
bool single_use_connect(const struct verdict *verdict);
/* A request is being sent. */
void single_use_request(const struct ruleset *rules, const struct request_facts *facts);
