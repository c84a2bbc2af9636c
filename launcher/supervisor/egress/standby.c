/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/standby.h"

#include "base/loop.h"

enum {
    MAX_KEPT = 32,
};

static struct {
    struct watch watch;
    enum gateway_socket kind;
} kept[MAX_KEPT];
static size_t count;
static void (*on_traffic)(void);

static void on_ready(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    on_traffic();
}

bool standby_keep(enum gateway_socket kind, int fd, void (*wake)(void))
{
    if (count == MAX_KEPT)
        return false;
    on_traffic = wake;
    kept[count].watch = (struct watch){.fd = fd, .ready = on_ready};
    kept[count].kind = kind;
    if (!loop_watch(&kept[count].watch, EPOLLIN))
        return false;
    count++;
    return true;
}

bool standby_has_traffic(void)
{
    struct pollfd waits[MAX_KEPT];

    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){kept[i].watch.fd, POLLIN, 0};
    return count > 0 && poll(waits, count, 0) != 0;
}

void standby_hand_over(void (*take)(enum gateway_socket kind, int fd))
{
    size_t total = count;

    count = 0;
    for (size_t i = 0; i < total; i++) {
        loop_watch(&kept[i].watch, 0);
        take(kept[i].kind, kept[i].watch.fd);
    }
}
