/*
 * Landlock, as a second wall. The mounts are the first: this one holds where a descriptor leads out
 * of them, or a read-only flag is lost.
 */
#pragma once

#include "plan/plan.h"

enum {
    /* The first version refuses every rename between folders, which git and npm cannot bear. */
    LANDLOCK_ABI_FILES = 2,
    LANDLOCK_ABI_SCOPES = 6, /* signals and abstract sockets */
};

/* The kernel's version of Landlock; 0 if it has none, or has it turned off. */
int landlock_abi(void);
/* Whether landlock_confine() will enforce anything on this kernel. */
bool landlock_applies(const struct plan *plan);
/* For init, in the finished root and with its streams settled: puts up the wall, or dies. */
void landlock_confine(const struct plan *plan);
