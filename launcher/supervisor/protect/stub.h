/*
 * Stubs on the host, shared between the boxes of one workspace. Each is written into a ledger
 * before it is made, and whoever finds itself alone with the ledger removes them all.
 */
#pragma once

#include "plan/protect.h"

/* Removes what a crash left, and keeps other boxes' stubs from being removed. */
void stub_join(const char *workspace);
/* Keeps those too that a box has made since then. */
void stub_hold(void);
/* Makes one at a canonical path, unless something is there. False, with errno, on failure. */
bool stub_place(const char *path, enum stub kind);
/* Only makes one, somewhere that needs no ledger. False, with errno, on failure. */
bool stub_make(int folder, const char *name, enum stub kind);
/* Removes them, unless another box is still there. One that has been put to use stays. */
void stub_leave(void);
