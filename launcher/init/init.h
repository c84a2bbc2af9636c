/* SPDX-License-Identifier: MIT */
/* The box's first process. It builds the root, confines itself and starts the command. */
#pragma once

#include "plan/plan.h"
#include "proto/init_proto.h"

/* The part of a tier that runs in init, inside the finished root and network. */
struct init_tier {
    /* Leaves init filtered and with no capability; or dies. */
    void (*confine)(const struct plan *plan);
    /*
     * Returns a child whose exit status is the command's; or dies. The tier calls `stopped` if the
     * command stops and that child does not.
     */
    pid_t (*start)(const struct plan *plan, char **argv, void (*stopped)(int signal));
    /*
     * The same for a further command. It is called in a fork of init, with that command's streams.
     */
    pid_t (*start_another)(const struct plan *plan, char **argv, void (*stopped)(int signal));
    void (*signal)(pid_t child, int signal, enum box_scope scope);
};

/* `control` carries the messages of init_proto.h. */
_Noreturn void init_main(const struct plan *plan, const struct init_tier *tier, int control);
