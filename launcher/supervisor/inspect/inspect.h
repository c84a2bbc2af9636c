/* SPDX-License-Identifier: MIT */
/*
 * The supervisor's side of request inspection. The inspector, a confined helper, terminates TLS and
 * reads HTTP; this module starts it when a run first needs it, decides on each request and logs it.
 *
 *     box -- gateway -- (socket pair) -- inspector -- server
 *
 * To the gateway an inspected connection is like any other, so its counting and cutting still hold.
 */
#pragma once

#include "plan/plan.h"
#include "supervisor/inspect/inspect_requests.h"
#include "supervisor/inspect/inspect_secrets.h"

/* Before the box is spawned: starts the inspector if it is needed; or dies. */
void inspect_prepare(const struct plan *run_plan);
/* As inspect_trust_open_anchors(), for this run. It starts nothing. */
int inspect_open_anchors(void);
/* Once the root is built, before the command starts: has the box trust the CA, if any; or dies. */
void inspect_attach(void);
/*
 * For a live change: does both of the above if the rules need them for the first time. It neither
 * waits nor dies. `done` gets NULL on success, perhaps before this returns.
 */
void inspect_start_late(void (*done)(const struct error *failure));
/* The box has ended: from now on the inspector reports progress to supervisor/egress/drain.h. */
void inspect_drain(void);
/* Ends the inspector, and logs what was still open. It may be called again. */
void inspect_finish(void);

/*
 * Takes the socket of a connection whose verdict is `per_request`. Returns a socket for
 * the gateway in its place, or -1 with errno.
 */
int inspect_adopt(struct destination to, const struct verdict *verdict, int server,
                  struct inspected *owner);
