/* SPDX-License-Identifier: MIT */
/*
 * A tier is what stands between the command and the host's kernel. It has three parts, one for each
 * place that must know of it: the planner, init and the supervisor.
 */
#pragma once

#include "base/ports.h"
#include "init/init.h"
#include "tiers/call.h"

/* The namespaces that every tier runs in. The supervisor owns the descriptors. */
struct tier_box {
    const struct plan *plan;
    pid_t init;  /* 0 once it is gone */
    int control; /* the socket to init */
    int users;   /* the user namespace */
    int mounts;  /* the mount namespace */
    int root;    /* O_PATH, the box's "/" */
    int run_dir; /* O_PATH, a writable view of PLAN_RUN_DIR */
};

struct tier_file {
    const char *name; /* under PLAN_RUN_DIR; it may begin with one folder, which is created */
    const struct text *contents;
    /* Canonical paths in the box to bind-mount it over, or NULL. Missing ones are skipped. */
    const strings *covers;
};

/*
 * What the supervisor does to a running box. No operation blocks or dies. One that takes a call
 * completes through it, by a deadline; its other arguments may be freed as soon as it returns.
 */
struct tier_operations {
    /* Comes first. `box` lasts as long as the process. */
    void (*attach)(const struct tier_box *box);

    void (*signal)(int signal, enum box_scope scope);
    /* Stops every process, so that nothing in the box can resume it. thaw() follows, always. */
    void (*freeze)(struct tier_call *call);
    void (*thaw)(void);
    /* The result is whether a process waits to read `terminal`, the pty's non-blocking slave. */
    void (*wants_input)(int terminal, struct tier_call *call);
    /* Mounts each protection that is down, of the box's plan or of a share. */
    void (*reprotect)(const struct plan *plan, struct tier_call *call);
    /* Adds files that the box can read and cannot change. */
    void (*put_files)(const struct tier_file *files, size_t count, struct tier_call *call);
    /*
     * Connects to `port` on the box's loopback, by IPv4 or else IPv6. The result is a non-blocking
     * stream socket, which the caller owns.
     */
    void (*connect_in)(uint16_t port, struct tier_call *call);
    /* Adds the ports on which connect_in() would find a listener, the gateway's among them. */
    void (*list_listeners)(ports *found);
    /*
     * Runs one more command, confined like the first. The caller keeps `channel`, whose other end
     * speaks proto/exec_proto.h. False, with errno, on failure.
     */
    bool (*exec)(int channel);
    /*
     * Whether share() could give the box this bind mount where it is, rather than in SHARE_FOLDER.
     * `plan` has the earlier shares too.
     */
    bool (*shares_in_place)(const struct plan *plan, const struct mount *view);
    /*
     * Adds the mounts of a plan from plan/share_plan.h. The box never sees them without their
     * protections. The result is whether its symlinks are in place too.
     */
    void (*share)(const struct plan *share, struct tier_call *call);
};

struct tier {
    struct plan_tier plan;
    struct init_tier init;
    const struct tier_operations *operations;
};
