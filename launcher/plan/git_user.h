/* SPDX-License-Identifier: MIT */
/* The user's git settings and ignore rules, as the box gets them. */
#pragma once

#include "plan/plan.h"

/* Starts the survey, and decides for it which of the user's files may enter the box. */
void git_user_begin_survey(const struct plan *plan);
/* Plans the box's own files. It comes after protect_plan(), for the survey and plan->excludes. */
void git_user_plan(struct plan *plan);
/* From then on: appends lines to the box's global settings. */
void git_user_add_settings(struct plan *plan, const char *settings);
