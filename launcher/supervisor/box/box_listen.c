/* SPDX-License-Identifier: MIT */
#include "supervisor/box/box_listen.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "host/identity.h"

bool box_listen(int run_dir, const char *name, struct watch *listener)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", run_dir, name);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    identity_as_box(true);
    bool bound = bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                 fchmodat(run_dir, name, 0600, 0) == 0;
    identity_as_box(false);
    return bound && listen(listener->fd, SOMAXCONN) == 0 && loop_watch(listener, EPOLLIN);
}
