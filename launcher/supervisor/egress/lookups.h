/* Answers the box's DNS questions from the policy alone. Nothing is looked up outside. */
#pragma once

#include "policy/policy.h"

/* Fills in the status and address of the ANSWER to a LOOKUP, and logs it. */
void lookups_answer(const struct policy *policy, const struct gateway_message *question,
                    struct gateway_message *answer);
