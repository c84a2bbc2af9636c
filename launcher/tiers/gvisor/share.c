/* SPDX-License-Identifier: MIT */
/*
 * The guest has a /tmp of its own, and caches its root. So a share's symlinks are made, or at least
 * checked, by a command inside it.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/exec_proto.h"
#include "proto/fdpass.h"
#include "tiers/gvisor/gvisor.h"
#include "tiers/process/operations.h"
#include "tiers/process/share_mount.h"

enum {
    SHARE_MS = 30000,
    ANSWER_MS = 5000,
};

static bool receive(int channel, enum init_type type, struct init_message *message)
{
    return poll(&(struct pollfd){channel, POLLIN, 0}, 1, ANSWER_MS) > 0 &&
           fdpass_receive(channel, message, sizeof(*message), NULL) == sizeof(*message) &&
           message->type == (int)type;
}

static bool succeeds_in_guest(char *const *argv)
{
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct exec_command command = {"/", (char *[]){NULL}, argv, false, {null, null, null}};
    struct init_message message;
    int ends[2];

    if (null < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    autoclose int channel = ends[0];
    bool started = exec_send_request(channel, &command) && operations_exec(ends[1]);
    close(ends[1]);
    return started && receive(channel, INIT_READY, &message) &&
           fdpass_send(channel, &(struct init_message){.type = INIT_START}, sizeof(message),
                       NULL) &&
           receive(channel, INIT_ENDED, &message) && message.value == 0;
}

static int run_share(const void *context)
{
    const struct plan *share = context;
    __attribute__((cleanup(strings_free))) strings argv = {0};

    vec_push(&argv, xstrdup(GUEST_ROOT GUEST_INIT));
    vec_push(&argv, xstrdup(GUEST_SYMLINK));
    vec_each (mount, &share->mounts) {
        if (mount->kind != MOUNT_LINK)
            continue;
        vec_push(&argv, xstrdup(mount->source));
        vec_push(&argv, xstrdup(mount->target));
    }
    vec_push(&argv, NULL);
    share_mount(operations_box(), share);
    return share->mounts.count == 1 || succeeds_in_guest(argv.items);
}

void gvisor_share(const struct plan *share, struct tier_call *call)
{
    const struct tier_box *box = operations_box();

    tier_call_fork(call,
                   (struct tier_job){
                       run_share, share, {box->users, box->mounts, box->control}, SHARE_MS, false});
}
