/* SPDX-License-Identifier: MIT */
/*
 * The wait, after the box has ended, for the bytes that it had already sent. It lasts while they
 * make progress.
 */
#pragma once

#include <stdbool.h>

/*
 * Runs the event loop while `is_busy`, which is called before each turn. False if the wait stalled
 * or was cut short. Unless `quiet`, a long wait is announced.
 */
bool drain_wait(bool (*is_busy)(void), bool quiet);
/* After drain_wait() has failed: waits briefly for the helpers to report what was lost. */
void drain_wait_briefly(bool (*is_busy)(void));
/* Records that some bytes have left, which extends the wait. */
void drain_progress(void);
