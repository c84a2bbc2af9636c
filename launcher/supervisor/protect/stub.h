/* SPDX-License-Identifier: MIT */
/* Stubs on the host, shared between all the boxes that need them. */
#pragma once

#include "plan/protect.h"

/* Removes the stubs that no box uses: those of a crash, and those that came with a copy. */
void stub_join(const char *workspace);
/* Keeps the sockets that another box has made since then from being removed. */
void stub_hold(void);
/* Makes one at a canonical path, unless something is there. False, with errno, on failure. */
bool stub_place(const char *path, enum stub kind);
/* If there is a stub at a canonical path, this box becomes one of its users. */
void stub_adopt(const char *path);
/* Only makes one, somewhere that needs no ledger. False, with errno, on failure. */
bool stub_make(int folder, const char *name, enum stub kind);
/* Has stub_leave() look at a stub that the audit came across. */
void stub_note_stray(const char *path);
/* Removes those that no other box uses. One that has been put to use stays. */
void stub_leave(void);
