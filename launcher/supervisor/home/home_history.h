/* SPDX-License-Identifier: MIT */
/* Copies this project's conversations and memory into a box's home. Nothing is copied back. */
#pragma once

#include "plan/plan.h"

/*
 * Carries out the policy's `history` lines. `home` is the private home, open. It reports failures.
 */
void home_history_fill(const struct plan *plan, int home);
