/* SPDX-License-Identifier: MIT */
#include "proto/fdpass.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/report.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * FDPASS_MAX_FDS)];
};

void fdpass_pair(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        die_errno("cannot create a socket pair");
}

bool fdpass_send(int socket, const void *bytes, size_t length, const struct fdpass_fds *fds)
{
    union control control = {.space = {0}};
    struct iovec data = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    ssize_t sent;

    if (fds && fds->count > 0) {
        size_t size = fds->count * sizeof(int);
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), fds->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    do
        sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

ssize_t fdpass_receive(int socket, void *bytes, size_t size, struct fdpass_fds *fds)
{
    union control control;
    struct fdpass_fds received = {.count = 0};
    struct iovec data = {bytes, size};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    ssize_t length;

    message.msg_control = &control;
    message.msg_controllen = sizeof(control);
    do
        length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    while (length < 0 && errno == EINTR);

    struct cmsghdr *header = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        received.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(received.fds, CMSG_DATA(header), received.count * sizeof(int));
    }
    if (length > 0 && (message.msg_flags & MSG_TRUNC)) {
        errno = EMSGSIZE;
        length = -1;
    }
    if (length <= 0 || !fds)
        fdpass_close_fds(&received);
    if (fds)
        *fds = received;
    return length;
}

void fdpass_close_fds(struct fdpass_fds *fds)
{
    while (fds->count > 0)
        release_fd(&fds->fds[--fds->count]);
}
