/* SPDX-License-Identifier: MIT */
/*
 * What any local user could say to agentjail-bpfd, as datagrams that each follow their number of
 * descriptors and their length. With the kernel's part replaced, no step is taken out of order.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bpf/loader/program.h"
#include "bpf/loader/session.h"
#include "bpf/protocol.h"
#include "host/cgroup.h"
#include "tests/fuzz/fuzz.h"

enum {
    LAUNCHER = 1000, /* its uid, its pid, and the number of its socket */
};

static struct reader input;
static struct fdpass_fds hook;
static enum {
    NOTHING,
    CREATED,
    ARMED
} stage;

static void open_some(struct fdpass_fds *fds, size_t count)
{
    for (fds->count = 0; fds->count < count; fds->count++)
        fds->fds[fds->count] = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

ssize_t __wrap_fdpass_receive(int socket, void *bytes, size_t size, struct fdpass_fds *fds)
{
    (void)socket;
    open_some(fds, reader_number(&input, 1) % 4);
    struct reader datagram = reader_block(&input, 1);
    if (input.failed || datagram.left == 0 || datagram.left > size) {
        fdpass_close_fds(fds);
        return 0;
    }
    memcpy(bytes, datagram.at, datagram.left);
    return (ssize_t)datagram.left;
}

bool __wrap_fdpass_send(int socket, const struct protocol_reply *reply)
{
    require(socket == LAUNCHER && fuzz_is_printable(reply->failure));
    return true;
}

int __wrap_getsockopt(int socket, int level, int name, void *value)
{
    (void)level;
    if (name == SO_PEERCRED)
        *(struct ucred *)value = (struct ucred){LAUNCHER, LAUNCHER, LAUNCHER};
    else
        *(uint64_t *)value = (uint64_t)socket;
    return 0;
}

bool __wrap_cgroup_create(struct cgroup *cgroup)
{
    require(stage == NOTHING);
    stage = CREATED;
    cgroup->parent = cgroup->folder = LAUNCHER;
    return true;
}

int __wrap_cgroup_open_of(void)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

void __wrap_cgroup_sweep(void)
{
    require(stage == ARMED);
}

bool __wrap_proc_belongs_to(void)
{
    return true;
}

bool __wrap_cgroup_holds(void)
{
    return true;
}

bool __wrap_cgroup_adopt(void)
{
    require(stage == CREATED);
    return true;
}

bool __wrap_cgroup_remove(void)
{
    stage = NOTHING;
    return true;
}

pid_t __wrap_proc_pid_of(void)
{
    return LAUNCHER + 1;
}

pid_t __wrap_proc_verified_init(int pidfd, pid_t launcher, uid_t owner)
{
    require(pidfd >= 0 && launcher == LAUNCHER && owner == LAUNCHER);
    return input.left % 5 == 4 ? -1 : LAUNCHER + 1;
}

bool __wrap_program_attach(int cgroup)
{
    require(cgroup == LAUNCHER && stage == CREATED);
    return true;
}

bool __wrap_program_load(struct fdpass_fds *fds)
{
    open_some(fds, PROTOCOL_HOOK_FDS);
    hook = *fds;
    return true;
}

bool __wrap_program_arm(void)
{
    require(stage == CREATED);
    stage = ARMED;
    return true;
}

int __wrap_bpf_map_update_elem(int map)
{
    require(stage == ARMED);
    require(map == hook.fds[PROTOCOL_FD_NETWORKS] || map == hook.fds[PROTOCOL_FD_PORTS]);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = reader_over(data, size);
    require(session_serve(LAUNCHER) && stage == NOTHING);
    return 0;
}
