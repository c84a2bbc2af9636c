/* SPDX-License-Identifier: MIT */
/* The questions at the end of a run that has left held changes. */
#pragma once

/* If a user is at the terminal, offers to show the workspace's held changes, and to apply them. */
void held_offer(const char *workspace);
