/* Reports the attempts that a raw socket of the box's network sees. */
#pragma once

#include "proto/gateway_proto.h"

/* Takes `fd`, or dies. */
void lookout_add(int fd, enum wire_socket kind);
