/* SPDX-License-Identifier: MIT */
#include "tiers/vm/requests.h"

#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "tiers/vm/loopback.h"
#include "tiers/vm/service.h"

static const struct requests *self;

void requests_start(const struct requests *requests)
{
    self = requests;
}

struct link_ends requests_opened(uint32_t purpose)
{
    uint32_t number = VM_NUMBER(purpose);

    if (VM_KIND(purpose) == VM_LOOPBACK && number <= UINT16_MAX)
        return link_ends_of(loopback_connect((uint16_t)number));
    if (VM_KIND(purpose) == VM_SOCKET && number < VM_MAX_SOCKETS && *self->setup.sockets[number])
        return link_ends_of(service_connect(self->setup.sockets[number], SOCK_NONBLOCK));
    return link_ends_of(-1);
}

bool requests_noted(uint16_t kind, const void *bytes, size_t length)
{
    struct timespec now;

    if (kind == VM_ALIVE && length == 0) {
        clock_gettime(CLOCK_REALTIME, &now);
        link_note(VM_TIME, &now, sizeof(now));
        self->alive();
    } else if (kind == VM_PORTS && length == sizeof(struct vm_ports)) {
        (void)!pwrite(self->listeners, bytes, length, 0);
    } else {
        return false;
    }
    return true;
}
