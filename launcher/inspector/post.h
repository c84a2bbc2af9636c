/* The inspector's end of its conversation with the supervisor. The process ends with it. */
#pragma once

#include "proto/fdpass.h"
#include "proto/inspector_proto.h"

/* Descriptors that `received` leaves in `fds` are closed. */
void post_open(void (*received)(const struct inspector_message *parcel, struct fdpass_fds *fds));
/* It may block: the supervisor never does, so the two cannot wait for each other. */
void post_send(const struct inspector_message *parcel);
