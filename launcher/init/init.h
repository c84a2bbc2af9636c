/* The box's first process, and what it and the supervisor say to each other. */
#pragma once

#include "plan/plan.h"

enum init_type {
    /* To init, in this order at first. */
    INIT_MAPPED = 1, /* its ids are mapped */
    INIT_SOURCE,     /* a descriptor from rootfs_open_shifted() */
    INIT_NETWORK,    /* the descriptor of the network namespace */
    INIT_START,
    INIT_SIGNAL, /* value: the signal. scope: a box_scope. */

    /* From init. */
    INIT_READY,   /* value: how many of root, home, notes and the pty's master come with it */
    INIT_STOPPED, /* value: the signal */
    INIT_ENDED,   /* value: the exit status */
};

struct init_message {
    int type;
    int value;
    int scope;
};

/*
 * `control` carries those messages. On `sockets`, an int that names a family is answered with the
 * same int and a TCP socket, or with a negated errno.
 */
_Noreturn void init_main(const struct plan *plan, int control, int sockets);
