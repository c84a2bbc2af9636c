/*
 * Stand-ins on the host, shared between the boxes of one workspace. Each is written into a ledger
 * before it is made, and whoever finds itself alone with the ledger removes them all.
 */
#pragma once

#include "plan/protect.h"

/* Removes what a crash left, and keeps other boxes' stand-ins from being removed. */
void standin_join(const char *workspace);
/* Keeps those too that a box has made since then. */
void standin_hold(void);
/* Makes one at a canonical path, unless something is there. False, with errno, on failure. */
bool standin_place(const char *path, enum stand_in kind);
/* Only makes one, somewhere that needs no ledger. False, with errno, on failure. */
bool standin_make(int folder, const char *name, enum stand_in kind);
/* Removes them, unless another box is still there. One that has been put to use stays. */
void standin_leave(void);
