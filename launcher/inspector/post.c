#include "inspector/post.h"

#include <string.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"
#include "inspector/vault.h"
#include "proto/gateway_proto.h"

static void (*pass_on)(const struct inspector_message *parcel, struct fdpass_fds *fds);

static _Noreturn void leave(void)
{
    vault_wipe();
    _exit(0);
}

static void on_ready(struct watch *watch, uint32_t events)
{
    char bytes[INSPECTOR_LIMIT];
    struct fdpass_fds fds;
    struct inspector_message parcel;
    ssize_t length = fdpass_receive(watch->fd, bytes, sizeof(bytes), &fds);

    (void)events;
    if (length <= 0 || !inspector_decode(bytes, (size_t)length, &parcel))
        leave();
    pass_on(&parcel, &fds);
    fdpass_close_fds(&fds);
    explicit_bzero(bytes, (size_t)length);
}

void post_open(void (*received)(const struct inspector_message *parcel, struct fdpass_fds *fds))
{
    static struct watch watch = {.fd = HELPER_FD, .ready = on_ready};

    pass_on = received;
    if (!loop_watch(&watch, EPOLLIN))
        die_errno("the inspector cannot watch its socket");
}

void post_send(const struct inspector_message *parcel)
{
    char bytes[INSPECTOR_LIMIT];

    if (!fdpass_send(HELPER_FD, bytes, inspector_encode(parcel, bytes), NULL))
        leave();
}
