/* SPDX-License-Identifier: MIT */
/* Reports the attempts that a raw socket of the box's network sees, and passes on its SYNs. */
#pragma once

#include "proto/gateway_proto.h"

/* Takes `fd`, or dies. */
void sniffer_add(int fd, enum gateway_socket kind);
