/* SPDX-License-Identifier: MIT */
/* Puts refusals and the questions of --ask on the panel, and carries out the answers. */
#pragma once

#include "policy/policy.h"

void offers_start(const struct policy *policy);
