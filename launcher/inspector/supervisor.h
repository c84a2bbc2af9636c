/* The inspector's queue to the supervisor. The process exits when that ends. */
#pragma once

#include "proto/inspector_proto.h"

/* Descriptors that `received` leaves in `fds` are closed. */
void supervisor_open(void (*received)(const struct inspector_message *message,
                                      struct fdpass_fds *fds));
void supervisor_send(const struct inspector_message *message);
