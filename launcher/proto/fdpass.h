/* SPDX-License-Identifier: MIT */
/* Datagrams with descriptors over a Unix socket. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    FDPASS_MAX_FDS = 16,
};

struct fdpass_fds {
    int fds[FDPASS_MAX_FDS];
    size_t count;
};

/* Makes a close-on-exec SOCK_SEQPACKET pair, or dies. */
void fdpass_pair(int ends[2]);
/* `fds` may be NULL. The caller keeps its descriptors. */
bool fdpass_send(int socket, const void *bytes, size_t length, const struct fdpass_fds *fds);
/*
 * Returns the length, 0 at the end, or -1 (EMSGSIZE for a datagram that does not fit). The caller
 * owns the descriptors received; with `fds` NULL they are closed. Descriptors that the process had
 * no room for are missing from `fds`, so check its count.
 */
ssize_t fdpass_receive(int socket, void *bytes, size_t size, struct fdpass_fds *fds);
void fdpass_close_fds(struct fdpass_fds *fds);
