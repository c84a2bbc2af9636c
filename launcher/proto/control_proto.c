/* SPDX-License-Identifier: MIT */
#include "proto/control_proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/hash.h"
#include "base/memory.h"

char *control_suffix(const char *workspace)
{
    return xasprintf("-%016" PRIx64 ".sock", hash_fnv1a(HASH_START, workspace, strlen(workspace)));
}

struct sockaddr_un control_address(int at, const char *path, const char *socket_name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = sizeof(address.sun_path);

    if ((size_t)snprintf(address.sun_path, size, "%s/%s", path, socket_name) >= size)
        snprintf(address.sun_path, size, "/proc/self/fd/%d/%s", at, socket_name);
    return address;
}
