/* SPDX-License-Identifier: MIT */
/*
 * Whatever touches the box's files or processes runs in a child, since a box can stall such a
 * system call, and the supervisor's loop carries the user's keys.
 */
#include "tiers/process/operations.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "init/file_rules.h"
#include "plan/protect.h"
#include "proto/fdpass.h"
#include "tiers/process/freezer.h"
#include "tiers/process/listener_scan.h"
#include "tiers/process/share_mount.h"
#include "tiers/process/tty_wait_probe.h"

enum {
    PROBE_MS = 1000,
    SOCKET_MS = 5000,
    CHILD_MS = 10000,
    CONNECT_MS = 30000,
    TRYING_IPV6 = 1 << 16, /* in the state of a connect_in() call, above the port */
};

static const struct tier_box *box;
static pid_t tracer;

void operations_attach(const struct tier_box *attached)
{
    box = attached;
}

static bool send_to_init(struct init_message message, int fd)
{
    /* An init that someone has stopped reads nothing, and a full socket would block the loop. */
    errno = EAGAIN;
    return poll(&(struct pollfd){box->control, POLLOUT, 0}, 1, 0) > 0 &&
           fdpass_send(box->control, &message, sizeof(message),
                       &(struct fdpass_fds){{fd}, fd >= 0});
}

void operations_signal(int signal, enum box_scope scope)
{
    send_to_init((struct init_message){INIT_SIGNAL, signal, scope}, -1);
}

static int run_tracer(const void *context)
{
    (void)context;
    setsid();
    freezer_seize(box->init);
    /*
     * This is for a thread that a debugger in the box has, and for a kernel that forbids tracing.
     */
    operations_signal(SIGSTOP, BOX_EVERYONE);
    return 0;
}

void operations_freeze(struct tier_call *call)
{
    tracer = tier_call_fork(
        call, (struct tier_job){run_tracer, NULL, {box->control}, CHILD_MS, .lingers = true});
}

void operations_thaw(void)
{
    if (tracer > 0 && kill(tracer, SIGKILL) == 0)
        process_wait(tracer);
    tracer = 0;
    operations_signal(SIGCONT, BOX_EVERYONE);
}

static int run_probe(const void *terminal)
{
    identity_as_box(true);
    return tty_wait_probe_waiting(*(const int *)terminal, box->root);
}

void operations_wants_input(int terminal, struct tier_call *call)
{
    tier_call_fork(call,
                   (struct tier_job){run_probe, &terminal, {terminal, box->root}, PROBE_MS, false});
}

void operations_join_users(void)
{
    if (setns(box->users, CLONE_NEWUSER) < 0)
        die_errno("cannot join the box's user namespace");
    identity_enter();
}

static void join_mounts(void)
{
    operations_join_users();
    if (setns(box->mounts, CLONE_NEWNS) < 0)
        die_errno("cannot join the box's mount namespace");
}

static int run_reprotect(const void *plan)
{
    join_mounts();
    protect_mount(plan);
    protect_mount_newer(plan);
    return 0;
}

void operations_reprotect(const struct plan *plan, struct tier_call *call)
{
    tier_call_fork(
        call, (struct tier_job){run_reprotect, plan, {box->users, box->mounts}, CHILD_MS, false});
}

static void put_file(const struct tier_file *file)
{
    const char *name = path_name(file->name);
    autofree char *path = path_join(PLAN_RUN_DIR, file->name);
    autofree char *parent = xasprintf("./%.*s", (int)(name - file->name), file->name);

    (void)!mkdirat(box->run_dir, parent, 0755);
    autoclose int folder = file_open_exact(box->run_dir, parent, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 || !file_replace(folder, name, file->contents, 0644))
        die_errno("cannot write the box's %s", path);
    if (!file->covers)
        return;
    vec_each (target, file->covers)
        if (mount(path, *target, NULL, MS_BIND, NULL) < 0 && errno != ENOENT && errno != EACCES)
            die_errno("cannot bind-mount %s over %s", path, *target);
}

struct file_list {
    const struct tier_file *items;
    size_t count;
};

static int run_put_files(const void *context)
{
    const struct file_list *files = context;

    join_mounts();
    vec_each (file, files)
        put_file(file);
    return 0;
}

void operations_put_files(const struct tier_file *files, size_t count, struct tier_call *call)
{
    tier_call_fork(call, (struct tier_job){run_put_files,
                                           &(struct file_list){files, count},
                                           {box->users, box->mounts, box->run_dir},
                                           CHILD_MS,
                                           false});
}

/* Returns the descriptor on which init will reply, or -1. */
static int request_socket(int family)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];
    return send_to_init((struct init_message){INIT_SOCKET, family, 0}, theirs) ? take_fd(&ours)
                                                                               : -1;
}

static int receive_socket(int reply)
{
    struct fdpass_fds fds;
    int cause;

    if (fdpass_receive(reply, &cause, sizeof(cause), &fds) != sizeof(cause)) {
        errno = EPIPE;
        return -1;
    }
    errno = cause ?: EMFILE;
    return fds.count == 1 ? fds.fds[0] : -1;
}

static void on_made(struct watch *watch, uint32_t events)
{
    struct tier_call *call = CONTAINER_OF(watch, struct tier_call, watch);
    int fd = receive_socket(watch->fd);

    (void)events;
    if (fd < 0)
        tier_call_fail(call, errno);
    else
        tier_call_succeed(call, fd);
}

void operations_make_socket(int family, struct tier_call *call)
{
    tier_call_begin(call, SOCKET_MS);
    tier_call_watch(call, request_socket(family), EPOLLIN, on_made);
}

static void on_socket(struct watch *watch, uint32_t events);

static void connect_failed(struct tier_call *call, int cause)
{
    if (cause == ECONNREFUSED && !(call->state & TRYING_IPV6)) {
        call->state |= TRYING_IPV6;
        tier_call_watch(call, request_socket(AF_INET6), EPOLLIN, on_socket);
        return;
    }
    /* That the box has no IPv6 says less than the refusal over IPv4. */
    bool no_route = cause == EAFNOSUPPORT || cause == ENETUNREACH || cause == EADDRNOTAVAIL;
    tier_call_fail(call, no_route && call->state & TRYING_IPV6 ? ECONNREFUSED : cause);
}

static void on_connected(struct watch *watch, uint32_t events)
{
    struct tier_call *call = CONTAINER_OF(watch, struct tier_call, watch);
    int cause = 0;

    (void)events;
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)});
    loop_watch(watch, 0);
    if (cause)
        connect_failed(call, cause);
    else
        tier_call_succeed(call, take_fd(&watch->fd));
}

static void on_socket(struct watch *watch, uint32_t events)
{
    struct tier_call *call = CONTAINER_OF(watch, struct tier_call, watch);
    struct address loopback =
        call->state & TRYING_IPV6 ? (struct address){{[15] = 1}} : address_from_v4("\x7f\0\0\1");
    union socket_address peer;
    socklen_t length = address_to_socket(loopback, (uint16_t)call->state, &peer);
    autoclose int fd = receive_socket(watch->fd);

    (void)events;
    if (fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        (connect(fd, &peer.any, length) == 0 || errno == EINPROGRESS))
        tier_call_watch(call, take_fd(&fd), EPOLLOUT, on_connected);
    else
        connect_failed(call, errno);
}

void operations_connect_in(uint16_t port, struct tier_call *call)
{
    tier_call_begin(call, CONNECT_MS);
    call->state = port;
    tier_call_watch(call, request_socket(AF_INET), EPOLLIN, on_socket);
}

void operations_list_listeners(ports *found)
{
    listener_scan(box->init, found);
}

bool operations_exec(int channel)
{
    return send_to_init((struct init_message){.type = INIT_EXEC}, channel);
}

static bool shares_in_place(const struct plan *plan, const struct mount *view)
{
    (void)plan;
    return view->kind == MOUNT_READ || file_rules_permit_writing(box->plan, view->target);
}

static int run_share(const void *plan)
{
    return share_mount(box, plan);
}

static void share(const struct plan *plan, struct tier_call *call)
{
    tier_call_fork(call,
                   (struct tier_job){run_share, plan, {box->users, box->mounts}, CHILD_MS, false});
}

const struct tier_box *operations_box(void)
{
    return box;
}

const struct tier_operations operations_in_namespaces = {
    OPERATIONS_ON_NAMESPACES,
    .shares_in_place = shares_in_place,
    .share = share,
};
