/* SPDX-License-Identifier: MIT */
/*
 * A start has two halves that run side by side. Init is cloned into the new namespaces and builds
 * the root. A second child joins only its user namespace, makes the network namespace, which is
 * the slowest to make, and ends. Init joins that network last.
 */
#include "supervisor/box/box.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "host/diagnose.h"
#include "host/host.h"
#include "host/install.h"
#include "init/any_port.h"
#include "init/init.h"
#include "init/overlay.h"
#include "init/rootfs.h"
#include "proto/fdpass.h"
#include "supervisor/box/limit_group.h"
#include "tiers/process/operations.h"
#include "tiers/select.h"

#define GATEWAY_PROGRAM "agentjail-gateway"

enum {
    NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS,
    /* These are for ports 443 and 80, so most starts need not wait for init to make one. */
    SPARE_SOCKETS = 2,
    SETUP_MS = 60000,
    KILL_MS = 5000,
};

static struct tier_box handle = {.mounts = -1};
static struct {
    const struct tier *tier;
    const struct tier_operations *operations;
    struct watch control;
    pid_t killed; /* init, from box_kill() until it is reaped */
    bool has_ended;
    int net;
    int network_link;
    pid_t network_maker;
    int gateway_program;
    struct network network;
    struct fdpass_fds spare;
    struct box_fds box_fds;
    const struct box_events *events;
} box;

/* False, with errno EAGAIN if the time ran out, unless a whole message came. */
static bool receive(int socket, void *message, size_t size, struct fdpass_fds *fds,
                    uint64_t milliseconds)
{
    bool ready = milliseconds == 0 || loop_await(socket, POLLIN, milliseconds);

    errno = ready ? 0 : EAGAIN;
    return ready && fdpass_receive(socket, message, size, fds) == (ssize_t)size;
}

/* Returns the status, or -1: not even SIGKILL ends a wait for some file systems. */
static int reap_ending(pid_t child)
{
    autoclose int ended = (int)syscall(SYS_pidfd_open, child, 0);

    return ended < 0 || loop_await(ended, POLLIN, KILL_MS) ? process_wait(child) : -1;
}

/* Ends the run because `child` has died or is silent. One that exited has already said why. */
static _Noreturn void die_of_lost(pid_t child, const char *who)
{
    bool waited_too_long = errno == EAGAIN;

    loop_watch(&box.control, 0);
    if (child == handle.init)
        handle.init = 0;
    kill(child, SIGKILL);
    if (reap_ending(child) == EXIT_FAILED)
        die_quietly();
    die("%s %s", who, waited_too_long ? "does not answer" : "has died");
}

static void send_to_init(struct init_message message, int fd)
{
    /* If init has gone, the wait for its next message reports that. */
    if (!fdpass_send(box.control.fd, &message, sizeof(message),
                     &(struct fdpass_fds){{fd}, fd >= 0}) &&
        errno != EPIPE && errno != ECONNRESET)
        die_errno("cannot reach the box's init");
}

static int open_namespace(const char *kind)
{
    autofree char *path = xasprintf("/proc/%d/ns/%s", handle.init, kind);

    return host_open(path, O_RDONLY, HOST_ANY);
}

static void map_ids(const struct identity *identity)
{
    autofree char *path = xasprintf("/proc/%d", handle.init);
    autofree char *users = xasprintf("%u %u 1", identity->uid, identity->host_uid);
    autofree char *groups = xasprintf("%u %u 1", identity->gid, identity->host_gid);
    autoclose int proc = host_open(path, O_PATH, HOST_ANY);

    identity_borrow(true);
    if (proc < 0 || !file_write_string(proc, "uid_map", users) ||
        (!identity->shifted && !file_write_string(proc, "setgroups", "deny")) ||
        !file_write_string(proc, "gid_map", groups))
        diagnose_die(DIAGNOSE_PRIVILEGE, "map the box's user");
    handle.users = open_namespace("user");
    handle.mounts = open_namespace("mnt");
    if (handle.users < 0 || handle.mounts < 0)
        die_errno("cannot open the box's namespaces");
    identity_borrow(false);
}

static void spawn_init(const struct plan *plan, struct hook *hook)
{
    int control[2];

    fdpass_pair(control);
    pid_t child = hook_clone(hook, NAMESPACES);
    if (child < 0)
        diagnose_die(DIAGNOSE_NAMESPACES, "create a user namespace");
    if (child == 0)
        init_main(plan, &box.tier->init, control[1]);
    handle.init = child;
    close(control[1]);
    handle.control = box.control.fd = control[0];
    limit_group_admit(handle.init);
    map_ids(plan->identity);
    send_to_init((struct init_message){.type = INIT_MAPPED}, -1);
}

/* The gateway needs these to confine itself, and exec would take them. */
static void keep_capabilities(void)
{
    static const long kept[] = {CAP_SYS_CHROOT, CAP_SETPCAP};
    struct capabilities held;
    bool done = capability_get(&held);

    for (size_t i = 0; done && i < ARRAY_LEN(kept); i++) {
        held.inheritable |= CAPABILITY(kept[i]);
        done = capability_set(held) &&
               prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_RAISE, kept[i], 0L, 0L) == 0;
    }
    if (!done)
        die_errno("cannot prepare the gateway's capabilities");
}

static _Noreturn void become_gateway(const void *context)
{
    setsid();
    operations_join_users();
    if (setns(box.net, CLONE_NEWNET) < 0)
        die_errno("the gateway cannot join the box's network");
    keep_capabilities();
    process_exec(box.gateway_program, (char *[]){(char[]){GATEWAY_PROGRAM}, NULL},
                 *(const int *)context);
}

int box_spawn_gateway(void)
{
    int link[2];

    fdpass_pair(link);
    if (process_spawn(become_gateway, &link[1]) < 0)
        die_errno("cannot start the gateway");
    close(link[1]);
    release_fd(&box.gateway_program);
    return link[0];
}

static _Noreturn void make_network(const void *context)
{
    struct fdpass_fds fds = {.count = 0};

    operations_join_users();
    struct network network = network_create();
    if (handle.plan->policy->audit)
        network.sockets[GATEWAY_SOCKET_LISTENER] = any_port_listen(network.ipv6);
    fds.fds[fds.count++] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < NETWORK_SOCKET_KINDS; i++)
        if (network.sockets[i] >= 0)
            fds.fds[fds.count++] = network.sockets[i];
    for (size_t i = 0; i < SPARE_SOCKETS; i++)
        fds.fds[fds.count++] = network_socket(network.ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM);
    if (!fdpass_send(*(const int *)context, &network, sizeof(network), &fds))
        die_errno("cannot hand over the box's network");
    _exit(0);
}

static void spawn_network_maker(void)
{
    struct rlimit files;
    int link[2];

    /* Each connection takes descriptors here and in the gateway. Init keeps the caller's limit. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    fdpass_pair(link);
    box.network_maker = process_spawn(make_network, &link[1]);
    if (box.network_maker < 0)
        die_errno("cannot start to make the box's network");
    close(link[1]);
    box.network_link = link[0];
}

static void send_source(const struct plan *plan, const struct mount *mount)
{
    autoclose int source = rootfs_open_shifted(plan, mount, handle.users);

    send_to_init((struct init_message){.type = INIT_SOURCE}, source);
}

void box_spawn(const struct plan *plan, struct hook *hook)
{
    handle.plan = plan;
    box.tier = tier_select(plan->policy);
    box.operations = box.tier->operations;
    box.operations->attach(&handle);
    spawn_init(plan, hook);
    spawn_network_maker();
    /* An upgrade during the run must not change which gateway starts. */
    box.gateway_program = install_open_helper(GATEWAY_PROGRAM);
    identity_settle();
    vec_each (mount, &plan->mounts) {
        if (!rootfs_needs_supervisor(plan, mount))
            continue;
        send_source(plan, mount);
        if (mount->layer) {
            struct mount layer = overlay_layer(mount);
            send_source(plan, &layer);
        }
    }
}

const struct network *box_await_network(void)
{
    struct network made;
    struct fdpass_fds fds;
    size_t next = 0;

    if (!receive(box.network_link, &made, sizeof(made), &fds, SETUP_MS))
        die_of_lost(box.network_maker, "the process that makes the box's network");
    release_fd(&box.network_link);
    process_wait(box.network_maker);
    box.network.ipv6 = made.ipv6;
    box.net = fds.fds[next++];
    for (size_t i = 0; i < NETWORK_SOCKET_KINDS; i++)
        box.network.sockets[i] = made.sockets[i] < 0 ? -1 : fds.fds[next++];
    if (fds.count != next + SPARE_SOCKETS)
        die_with_fix(error_of("there is no room for the box's sockets"), "raise `ulimit -n`");
    while (next < fds.count)
        box.spare.fds[box.spare.count++] = fds.fds[next++];
    return &box.network;
}

pid_t box_init(void)
{
    return handle.init;
}

void box_connect(void)
{
    send_to_init((struct init_message){.type = INIT_NETWORK}, box.net);
}

static struct init_message receive_from_init(struct fdpass_fds *fds)
{
    struct init_message message;

    /* Once the box runs, the loop has seen that a message is there. */
    if (!receive(box.control.fd, &message, sizeof(message), fds, box.events ? 0 : SETUP_MS))
        die_of_lost(handle.init, "the box's init");
    return message;
}

const struct box_fds *box_await_root(void)
{
    struct fdpass_fds fds;
    struct init_message ready = receive_from_init(&fds);

    if (fds.count != (size_t)ready.value)
        die_with_fix(error_of("there is no room for the box's descriptors"), "raise `ulimit -n`");
    box.box_fds =
        (struct box_fds){fds.fds[0], fds.fds[1], fds.fds[2], fds.count > 3 ? fds.fds[3] : -1};
    handle.root = fds.fds[0];
    handle.run_dir = fds.fds[2];
    return &box.box_fds;
}

static void on_control(struct watch *watch, uint32_t events)
{
    /* The kernel may pick init itself to keep the box within --memory. */
    if (events & EPOLLHUP && recv(watch->fd, &(char){0}, 1, MSG_PEEK) <= 0 &&
        limit_group_memory_kills()) {
        box_kill();
        box.events->ended(128 + SIGKILL);
        return;
    }
    struct init_message message = receive_from_init(NULL);

    if (message.type == INIT_STOPPED) {
        box.events->stopped(message.value);
    } else if (message.type == INIT_ENDED) {
        loop_watch(watch, 0);
        box.has_ended = true;
        box.events->ended(message.value);
    }
}

void box_start(const struct box_events *events)
{
    box.events = events;
    box.control.ready = on_control;
    box.control.urgent = true;
    if (!loop_watch(&box.control, EPOLLIN))
        die_errno("cannot watch the box's init");
    send_to_init((struct init_message){.type = INIT_START}, -1);
}

const struct tier_operations *box_tier(void)
{
    return box.operations;
}

void box_use_operations(const struct tier_operations *chosen)
{
    box.operations = chosen;
}

void box_kill(void)
{
    loop_watch(&box.control, 0);
    if (handle.init > 0 && kill(handle.init, SIGKILL) == 0)
        box.killed = handle.init;
    handle.init = 0;
}

void box_await_killed(void)
{
    pid_t init = box.killed;

    box.killed = 0;
    /* Init ends after every other process of the box. */
    if (init > 0 && reap_ending(init) < 0)
        report_with_fix(
            error_of("a killed process of the box is stuck in the kernel, and will run no further"),
            "look for a network or FUSE mount that has stopped answering");
}

void box_reap(void)
{
    pid_t init = handle.init;

    handle.init = 0;
    if (box.has_ended && init > 0)
        reap_ending(init);
}

static void on_idle(struct timer *timer)
{
    (void)timer;
    release_fd(&handle.mounts);
}

/* Whoever lets go of a mount namespace last takes it apart, which is as slow as a short audit. */
void box_release(void)
{
    static struct timer idle = {.fire = on_idle, .urgent = true};

    loop_after(&idle, 0);
}

void box_socket_start(int family, struct tier_call *call)
{
    operations_make_socket(family, call);
}

int box_socket(int family)
{
    struct tier_call call = {0};
    struct error error;

    if (box.spare.count > 0 && family == (box.network.ipv6 ? AF_INET6 : AF_INET))
        return box.spare.fds[--box.spare.count];
    box_socket_start(family, &call);
    if (tier_call_await(&call, &error))
        return call.result;
    if ((call.cause == EPIPE || call.cause == ECONNRESET) && !box.events)
        die_of_lost(handle.init, "the box's init");
    errno = call.cause;
    return -1;
}
