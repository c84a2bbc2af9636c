/* SPDX-License-Identifier: MIT */
#include "proto/gateway_link.h"

#include "base/report.h"

/* A datagram is an array of these. */
struct item {
    struct gateway_message message;
    uint64_t has_fd; /* whether the datagram's next descriptor belongs to this message */
};

static bool on_datagram(struct msgq *queue, const char *bytes, size_t length,
                        struct fdpass_fds *fds)
{
    struct gateway_link *link = CONTAINER_OF(queue, struct gateway_link, queue);
    const struct item *items = (const void *)bytes;
    size_t used = 0;

    if (length % sizeof(*items) != 0)
        return false;
    for (size_t i = 0; i < length / sizeof(*items) && msgq_is_open(queue); i++) {
        if (!gateway_is_valid(&items[i].message))
            return false;
        int fd = items[i].has_fd && used < fds->count ? take_fd(&fds->fds[used++]) : -1;
        link->received(link, &items[i].message, fd);
    }
    return true;
}

static void on_end(struct msgq *queue)
{
    struct gateway_link *link = CONTAINER_OF(queue, struct gateway_link, queue);

    link->ended(link);
}

void gateway_link_open(struct gateway_link *link, int socket)
{
    link->queue = (struct msgq){.received = on_datagram,
                                .ended = on_end,
                                .batch_size = FDPASS_MAX_FDS * sizeof(struct item)};
    if (!msgq_open(&link->queue, socket))
        die_errno("cannot watch a helper's socket");
}

void gateway_link_send(struct gateway_link *link, const struct gateway_message *message, int fd)
{
    struct item item = {*message, fd >= 0};

    msgq_send(&link->queue, &item, sizeof(item), &(struct fdpass_fds){{fd}, item.has_fd});
}
