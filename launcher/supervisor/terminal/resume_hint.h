/* SPDX-License-Identifier: MIT */
/*
 * An agent ends by printing a command that resumes its conversation. Pasted as it is, that command
 * would run outside any box, so the boxed form is printed after it.
 */
#pragma once

#include "policy/policy.h"

/* Keeps the last 32 KiB or more of the command's output. */
void resume_hint_note(const char *bytes, size_t length);
/*
 * Whether the output has the words `start`. `id` gets the last plain name that follows them, which
 * is all that the box can put into the hint. The caller owns it.
 */
bool resume_hint_find(const char *start, char **id);
/* `review` is the id of the run's pending review, or NULL. */
void resume_hint_report(const struct policy *policy, const char *review);
