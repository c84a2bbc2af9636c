/*
 * A tier is the wall nearest to the command. It is given the plan, inside the root and the network
 * that were built from it, and returns a process whose exit status is the command's.
 */
#pragma once

#include "supervisor/box/box.h"

struct tier {
    const char *name;
    bool mounts; /* it makes mounts of its own inside the box */

    /* Adds what it needs to the plan, after every view; or dies. It may be NULL. */
    void (*plan)(struct plan *plan);

    /* The rest is called by init. This one leaves it with no capability, and filtered; or dies. */
    void (*confine)(const struct plan *plan);
    /* `stopped` is for a stop of the command that is no stop of the returned process. Or dies. */
    pid_t (*start)(const struct plan *plan, char **argv, void (*stopped)(int signal));
    void (*signal)(pid_t process, int signal, enum box_scope scope);
};

extern const struct tier tier_process, tier_gvisor;

const struct tier *tier_of(const struct policy *policy);
