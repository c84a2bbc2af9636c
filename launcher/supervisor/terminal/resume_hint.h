/*
 * An agent ends by printing a command that resumes its conversation. Pasted as it is, that command
 * would run outside any box, so the boxed form is printed after it.
 */
#pragma once

#include "policy/policy.h"

/* Keeps the last few kilobytes of the command's output. */
void resume_hint_note(const char *bytes, size_t length);
/* `review` is the id of the run's pending review, or NULL. */
void resume_hint_report(const struct policy *policy, const char *review);
