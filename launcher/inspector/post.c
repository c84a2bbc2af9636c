#include "inspector/post.h"

#include <string.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/report.h"
#include "proto/gateway_proto.h"
#include "inspector/vault.h"

static void (*pass_on)(const struct parcel *parcel, struct channel_fds *fds);

static _Noreturn void leave(void)
{
    vault_wipe();
    _exit(0);
}

static void on_ready(struct watch *watch, uint32_t events)
{
    char bytes[PARCEL_LIMIT];
    struct channel_fds fds;
    struct parcel parcel;
    ssize_t length = channel_receive(watch->fd, bytes, sizeof(bytes), &fds);

    (void)events;
    if (length <= 0 || !parcel_decode(bytes, (size_t)length, &parcel))
        leave();
    pass_on(&parcel, &fds);
    channel_close_fds(&fds);
    explicit_bzero(bytes, (size_t)length);
}

void post_open(void (*received)(const struct parcel *parcel, struct channel_fds *fds))
{
    static struct watch watch = {.fd = WIRE_FD, .ready = on_ready};

    pass_on = received;
    if (!loop_watch(&watch, EPOLLIN))
        die_errno("the inspector cannot watch its socket");
}

void post_send(const struct parcel *parcel)
{
    char bytes[PARCEL_LIMIT];

    if (!channel_send(WIRE_FD, bytes, parcel_encode(parcel, bytes), NULL))
        leave();
}
