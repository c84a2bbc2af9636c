/* Brings the host's changes into the private copies while a box runs. */
#pragma once

#include "review/held_store.h"

void held_follow_start(struct held_store *store);
/* Drops any comparison that is under way, with its lock. */
void held_follow_stop(void);
