/* SPDX-License-Identifier: MIT */
#include "plan/remote.h"

struct destination remote_place_of(const char *host, uint16_t port)
{
    struct destination to = {.port = port};

    if (!address_parse(string_equal(host, "localhost") ? "127.0.0.1" : host, &to.address))
        to.name = host;
    return to;
}

struct destination remote_place(const struct remote *remote)
{
    return remote_place_of(remote->host, remote->port);
}
