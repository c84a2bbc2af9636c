/*
 * The sockets on which the gateway meets the box's connections.
 *
 * The box's own servers share the port space. So from port 1024 up, a rule with one name or address
 * gets a listener on just that address, and only the others take the whole port.
 */
#pragma once

#include "policy/policy.h"

enum {
    LISTENERS_MAX = 4096,
    LISTENERS_FIRST_SHARED_PORT = 1024,
};

/* `opened` gets each listener, and owns it. */
void listeners_init(bool ipv6, void (*opened)(int fd));
/* Opens those that the rules need and that are not open yet. After a failure, some may be. */
bool listeners_open(const struct policy *policy, struct error *error);
