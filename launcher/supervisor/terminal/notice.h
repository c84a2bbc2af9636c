/* SPDX-License-Identifier: MIT */
/* Tells the user at once that something wants an answer, and leaves the screen as it is. */
#pragma once

/*
 * Rings, and says `what` and `advice`: on a line of its own if the command prints lines, and
 * otherwise as a notification. Notices that come close together are merged, ever more of them.
 */
void notice_give(const char *what, const char *advice);
/* Drops a notice that is still to be given, since the user has looked. */
void notice_cancel(void);
