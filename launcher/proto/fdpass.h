/* Datagrams with descriptors over a Unix socket. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    CHANNEL_MAX_FDS = 16,
};

struct channel_fds {
    int fds[CHANNEL_MAX_FDS];
    size_t count;
};

/* Makes a close-on-exec SOCK_SEQPACKET pair, or dies. */
void channel_pair(int ends[2]);
/* `fds` may be NULL. The caller keeps its descriptors. */
bool channel_send(int socket, const void *bytes, size_t length, const struct channel_fds *fds);
/*
 * Returns the length, 0 at the end, or -1 (EMSGSIZE for a datagram that does not fit). The caller
 * owns the descriptors received; with `fds` NULL they are closed. Descriptors that the process had
 * no room for are missing from `fds`, so check its count.
 */
ssize_t channel_receive(int socket, void *bytes, size_t size, struct channel_fds *fds);
void channel_close_fds(struct channel_fds *fds);
