/* SPDX-License-Identifier: MIT */
/* The part of the survey that reads the user's own git files. */
#pragma once

/* Adds a git_user record to the reply. */
void git_user_send(void);
