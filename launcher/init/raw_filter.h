/*
 * Socket filters that keep ordinary traffic away from the raw sockets on which the gateway looks
 * for refused attempts. The gateway's parser does not rely on them.
 */
#pragma once

#include <linux/filter.h>

#include "proto/gateway_proto.h"

struct sock_fprog raw_filter(enum gateway_socket kind);
