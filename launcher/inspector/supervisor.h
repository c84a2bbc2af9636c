/* SPDX-License-Identifier: MIT */
/* The inspector's queue to the supervisor. The process exits when that ends. */
#pragma once

#include "proto/inspector_proto.h"

/* Descriptors that `received` leaves in `fds` are closed. */
void supervisor_open(void (*received)(const struct inspector_message *message,
                                      struct fdpass_fds *fds));
void supervisor_send(const struct inspector_message *message);
/*
 * Counts the replies that must not be lost. For them this process outlives the supervisor a while.
 */
void supervisor_outlive(bool begins);
/* Whether many messages wait to be sent. No event tells when that is over. */
bool supervisor_is_congested(void);
