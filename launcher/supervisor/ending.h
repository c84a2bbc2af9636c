/* How long the end of a run may wait for a slow reader, an upload, an audit or a revocation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ending {
    ENDING_ASKED,       /* by --timeout, `stop` or a signal, at any time */
    ENDING_INTERRUPTED, /* by `stop` or a signal after the box ended; implies ENDING_ASKED */
};

/* Records a request. From then on the loop wakes regularly, so a wait needs no timer of its own. */
void ending_request(enum ending level);
/*
 * Whether a wait should give up: two seconds have passed since a request of this level, and also
 * since `since`, the loop_now() at which the wait began or last made progress.
 */
bool ending_is_overdue(enum ending level, uint64_t since);
