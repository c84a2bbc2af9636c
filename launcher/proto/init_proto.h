/* SPDX-License-Identifier: MIT */
/* The messages between the supervisor and the box's init. gVisor's guest uses some of them too. */
#pragma once

enum init_type {
    /* To init. A start sends the first three in this order. */
    INIT_MAPPED = 1, /* init's ids are mapped */
    INIT_SOURCE,     /* comes with a descriptor from rootfs_open_shifted() */
    INIT_NETWORK,    /* comes with the network namespace */
    INIT_START,
    INIT_SIGNAL, /* value: the signal. scope: a box_scope. */
    /*
     * value: an address family. It comes with a socket for the reply, which is an int: 0 with a
     * TCP socket of the box's network, or an errno.
     */
    INIT_SOCKET,
    INIT_EXEC, /* comes with a channel; see exec_proto.h */

    /* From init. */
    INIT_READY,   /* value: how many of root, home, run_dir and the pty's master come with it */
    INIT_STOPPED, /* value: the signal */
    INIT_ENDED,   /* value: the exit status */
    INIT_FAILED,  /* only on a channel. value: an errno. */
};

enum box_scope {
    BOX_COMMAND,    /* the command's one process */
    BOX_FOREGROUND, /* the pty's foreground process group; without a pty, the command's group */
    BOX_EVERYONE,   /* every process but init */
};

struct init_message {
    int type;
    int value;
    int scope;
};

/* The handlers of INIT_STOPPED and INIT_ENDED, on either side. */
struct box_events {
    void (*stopped)(int signal); /* the command's process has stopped */
    void (*ended)(int status);   /* it has ended, and every other process in the box with it */
};
