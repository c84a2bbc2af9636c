/* SPDX-License-Identifier: MIT */
/* Shows the toolchains on the box's PATH, and the command's own package. */
#pragma once

#include "plan/plan.h"

void toolchain_plan(struct plan *plan);
/* Each shows one more tool, if that is allowed, without the tokens in or beside it. */
void toolchain_add_program(struct plan *plan, const char *program);
void toolchain_add_package(struct plan *plan, const char *folder);
/* Once the plan is finished: says so if the host has the command and the box will not. */
void toolchain_check_command(const struct plan *plan);
/* When the box has ended with 126 or 127: names what was left out, which may be the cause. */
void toolchain_explain_status(const struct plan *plan, int status);
