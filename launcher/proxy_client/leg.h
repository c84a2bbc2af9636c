/* SPDX-License-Identifier: MIT */
/* The last leg of each connection: from the gateway or the inspector to the proxy. */
#pragma once

#include "proto/fdpass.h"
#include "proto/proxy_client_proto.h"

void leg_init(void (*send)(const struct proxy_client_message *message));

/* Each takes one of the supervisor's messages. */
void leg_open(const struct proxy_client_message *message, struct fdpass_fds *fds);
void leg_cut(uint32_t id);
void leg_finish_all(void);
