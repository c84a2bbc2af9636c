/* The inspector's process, and the conversation with it. If it breaks off, the run dies. */
#pragma once

#include "proto/fdpass.h"
#include "proto/inspector_proto.h"

/* Starts the inspector, unless that has been done, without waiting for it; or dies. */
void inspect_link_start(void);
/* As that, and queues a parcel. It takes `fds`, which may be NULL. */
void inspect_link_send(const struct inspector_message *parcel, struct fdpass_fds *fds);
/*
 * Waits for INSPECTOR_READY, and returns its certificate for the caller to own. From then on
 * `received` gets each parcel, whose texts are printable ASCII, and says whether it made sense.
 */
char *inspect_link_await(bool (*received)(const struct inspector_message *parcel));
/* Ends and reaps the inspector. */
void inspect_link_finish(void);
