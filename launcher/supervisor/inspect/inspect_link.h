/* SPDX-License-Identifier: MIT */
/*
 * The inspector's process, and the queue to it. A failure to start is reported to the caller. If
 * the inspector fails after it was ready, the run dies, because requests can no longer be checked.
 */
#pragma once

#include "base/report.h"
#include "proto/inspector_proto.h"

/* Starts the inspector, unless it is running, and does not wait for it. */
bool inspect_link_start(struct error *error);
/*
 * Queues a message, and takes `fds`, which may be NULL. If nobody has tried to start the inspector
 * yet, as for a run's first secret, this starts it or dies.
 */
void inspect_link_send(const struct inspector_message *message, struct fdpass_fds *fds);
/*
 * Returns at once. The loop later calls `ready` once, with the CA's certificate or with `failure`;
 * after a failure the inspector may be started again. `received` gets each later message, whose
 * texts are printable ASCII, and returns whether it was valid.
 */
void inspect_link_listen(void (*ready)(const char *certificate, const struct error *failure),
                         bool (*received)(const struct inspector_message *message));
/* For the start of a run: serves only the inspector and what is urgent until `ready` has run. */
void inspect_link_await(void);
/* Counts the token refreshes under way. While there is one, the inspector is left to end itself. */
void inspect_link_spare(bool begins);
/* Ends the inspector for good, and does not wait. */
void inspect_link_kill(void);
/* The same, and reaps it. */
void inspect_link_finish(void);
