/* SPDX-License-Identifier: MIT */
#include "tiers/vm/service.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"

static int open_socket(const char *path, int flags, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

    if (!string_copy(address.sun_path, sizeof(address.sun_path), path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (fd < 0 || (listens ? bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
                                 listen(fd, SOMAXCONN) < 0
                           : connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0))
        return -1;
    return take_fd(&fd);
}

int service_listen(const char *path, int flags)
{
    return open_socket(path, flags, true);
}

int service_connect(const char *path, int flags)
{
    return open_socket(path, flags, false);
}

int service_open_channel(const char *path, int flags, uint32_t purpose)
{
    autoclose int fd = service_connect(path, flags);

    return fd >= 0 && send(fd, &purpose, sizeof(purpose), MSG_NOSIGNAL) > 0 ? take_fd(&fd) : -1;
}
