/* SPDX-License-Identifier: MIT */
/* Answers the box's DNS questions from the policy alone. Nothing is looked up outside. */
#pragma once

#include "policy/policy.h"
#include "proto/gateway_link.h"

void lookups_init(const struct policy *policy, struct gateway_link *gateway, bool ipv6);
/* A name's first answer waits until the name is in the log and in the hook's maps. */
void lookups_answer(const struct gateway_message *question);
