/* SPDX-License-Identifier: MIT */
/* The supervisor's handle on its one box: the namespaces, the init and the gateway's process. */
#pragma once

#include "bpf/hook.h"
#include "init/network.h"
#include "tiers/tier.h"

/* What the box hands over once its root is built. The descriptors stay open until exit. */
struct box_fds {
    int root;     /* O_PATH, the box's "/" */
    int home;     /* O_PATH, the private home; see identity_as_box() */
    int run_dir;  /* O_PATH, a writable view of PLAN_RUN_DIR; likewise */
    int terminal; /* the pty's master, or -1 */
};

/* The steps of a start, in order. Each dies on failure, and the box never outlives the caller. */
void box_spawn(const struct plan *plan, struct hook *hook);
const struct network *box_await_network(void);
pid_t box_init(void);
void box_connect(void); /* once init is in its cgroup, if it is to have one */
const struct box_fds *box_await_root(void);
void box_start(const struct box_events *events);

/* Starts the gateway in the box's network, and returns its link; or dies. Call it only once. */
int box_spawn_gateway(void);

/* The operations on the box, from box_spawn() on. */
const struct tier_operations *box_tier(void);
/*
 * For `agentjail exec`, which has no box of its own: supplies those that the terminal's code uses.
 */
void box_use_operations(const struct tier_operations *chosen);
/* Kills everything in the box, and does not wait. */
void box_kill(void);
/* After box_kill(): waits until the box is gone, or reports that it is stuck. It serves signals. */
void box_await_killed(void);
/* Reaps an init that has ended by itself, so that `time` and getrusage() count the box's work. */
void box_reap(void);
/* Lets go of an ended box's mounts during the next wait. No operation of the tier may follow. */
void box_release(void);
/* A new non-blocking TCP socket of the box's network, for the caller to own; or -1 with errno. */
int box_socket(int family);
/* The same without waiting, for a box that runs. The socket is the call's result. */
void box_socket_start(int family, struct tier_call *call);
