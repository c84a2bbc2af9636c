#include "proto/control_proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/memory.h"

char *control_suffix(const char *workspace)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

    for (; *workspace; workspace++)
        hash = (hash ^ (uint8_t)*workspace) * 0x100000001b3;
    return xasprintf("-%016" PRIx64 ".sock", hash);
}

struct sockaddr_un control_address(int at, const char *path, const char *socket_name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = sizeof(address.sun_path);

    if ((size_t)snprintf(address.sun_path, size, "%s/%s", path, socket_name) >= size)
        snprintf(address.sun_path, size, "/proc/self/fd/%d/%s", at, socket_name);
    return address;
}
