/* SPDX-License-Identifier: MIT */
/* Starts the command inside gVisor, as the same user and with the same streams as outside. */
#pragma once

#include <sys/types.h>

struct launched {
    pid_t command;
    int terminal; /* or -1 */
};

/* Takes the guest_setup from `link`, and carries it out; or dies. */
struct launched launch_command(int link);
