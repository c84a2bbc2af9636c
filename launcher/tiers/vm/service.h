/* SPDX-License-Identifier: MIT */
/* Unix stream sockets, by path. Failures set errno. */
#pragma once

#include <stdint.h>

/* `flags` is 0 or SOCK_NONBLOCK. */
int service_listen(const char *path, int flags);
int service_connect(const char *path, int flags);
/* Connects to the monitor at `path`, and asks for a channel with this purpose. */
int service_open_channel(const char *path, int flags, uint32_t purpose);
