/* SPDX-License-Identifier: MIT */
/* --from, which the run reads from the policy's lines. */
#pragma once

#include "policy/policy.h"

/* Checks the line, and turns --review on. */
value_parser from_declare;
