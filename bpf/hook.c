/* SPDX-License-Identifier: MIT */
#include "bpf/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/child.h"
#include "base/process.h"
#include "bpf/protocol.h"
#include "bpf/ring.h"
#include "host/host.h"
#include "host/install.h"
#include "proto/fdpass.h"

enum {
    REPLY_SECONDS = 10,
    CLOSE_SECONDS = 1,
};

/* The kernel gives the initial user namespace this inode on every machine. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

struct hook {
    pid_t loader; /* 0 for the system's agentjail-bpfd */
    int socket;
    bool opened;          /* the reply to OPEN has been read */
    struct error failure; /* why the conversation ended, if it has */
    struct fdpass_fds fds;
    struct ring ring;
    const struct map_state *state;
    uint64_t lost;                      /* as last reported */
    bool loader_updates;                /* the kernel refuses our own bpf() calls */
    VEC(struct protocol_entry) updates; /* for the loader, which gets one at a time */
    size_t updates_done;
    VEC(ports) sets; /* the port sets in the kernel, by number */
};

static bool is_capable(const struct capabilities *held, int which)
{
    return held->effective & CAPABILITY(which);
}

static bool may_load(void)
{
    struct capabilities held;
    bool capable = capability_get(&held) && is_capable(&held, CAP_NET_ADMIN) &&
                   ((is_capable(&held, CAP_BPF) && is_capable(&held, CAP_PERFMON)) ||
                    is_capable(&held, CAP_SYS_ADMIN));
    struct stat namespace;

    return capable && stat("/proc/self/ns/user", &namespace) == 0 &&
           namespace.st_ino == INITIAL_USER_NAMESPACE;
}

static void set_timeout(int socket, int direction, time_t seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    if (setsockopt(socket, SOL_SOCKET, direction, &limit, sizeof(limit)) < 0)
        die_errno("cannot set a time limit for agentjail-bpfd");
}

/* A request that cannot be sent shows as a missing reply. */
static void send_request(const struct hook *hook, struct protocol_request request,
                         const struct fdpass_fds *fds)
{
    request.version = PROTOCOL_VERSION;
    if (!hook->failure.what[0] && !fdpass_send(hook->socket, &request, sizeof(request), fds))
        shutdown(hook->socket, SHUT_WR);
}

/* The first failure sticks, so that a late reply is never taken for that to another request. */
static bool receive_reply(struct hook *hook, struct fdpass_fds *fds, size_t expected)
{
    struct protocol_reply reply;

    fds->count = 0;
    if (hook->failure.what[0])
        return false;
    ssize_t length = fdpass_receive(hook->socket, &reply, sizeof(reply), fds);
    /* A daemon that rejects us leaves our request unread. Its reason follows the ECONNRESET. */
    if (length < 0 && errno == ECONNRESET)
        length = fdpass_receive(hook->socket, &reply, sizeof(reply), fds);
    if (length != sizeof(reply))
        error_set(&hook->failure, "agentjail-bpfd did not answer");
    else if (reply.failure[0])
        error_set(&hook->failure, "%.*s", (int)sizeof(reply.failure), reply.failure);
    else if (fds->count < expected)
        error_set(&hook->failure, "no room for the descriptors from agentjail-bpfd");
    else
        return true;
    fdpass_close_fds(fds);
    return false;
}

static int start_loader(pid_t *loader, struct error *error)
{
    autofree char *path = xasprintf("%s/agentjail-bpfd", install_helpers());
    autoclose int program = host_open(path, O_PATH, HOST_CONTAINED);
    const char *argv[] = {"agentjail-bpfd", PROTOCOL_PRIVATE, NULL};
    int ends[2];

    if (program < 0) {
        error_set_with_fix(error, error_of("cannot open %s: %s", path, strerror(errno)),
                           "install agentjail-bpfd, or use --bpf auto");
        return -1;
    }
    fdpass_pair(ends);
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];

    /* The loader is detached, so that it outlasts a signal from the terminal and cleans up. */
    *loader = child_start_helper(program, argv, theirs);
    if (*loader < 0) {
        error_set(error, "cannot start agentjail-bpfd: %s", strerror(errno));
        return -1;
    }
    return take_fd(&ours);
}

static int connect_to_bpfd(struct error *error)
{
    static const struct sockaddr_un address = {AF_UNIX, PROTOCOL_SOCKET};

    /* Most machines have no helper, and this is the cheapest way to learn that. */
    if (access(PROTOCOL_SOCKET, F_OK) == 0) {
        autoclose int helper = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

        if (helper < 0)
            die_errno("cannot create a socket");
        set_timeout(helper, SO_SNDTIMEO, REPLY_SECONDS);
        if (connect(helper, (const struct sockaddr *)&address, sizeof(address)) == 0)
            return take_fd(&helper);
    }
    error_set_with_fix(error,
                       error_of("the eBPF hook takes root, or the helper at " PROTOCOL_SOCKET
                                ": %s",
                                strerror(errno)),
                       "install agentjail-bpfd and `sudo systemctl enable --now "
                       "agentjail-bpfd.socket`,\nor start agentjail with sudo, or use --bpf auto");
    return -1;
}

struct hook *hook_open(uid_t owner, struct error *error)
{
    pid_t loader = 0;
    int socket = may_load() ? start_loader(&loader, error) : connect_to_bpfd(error);

    if (socket < 0)
        return NULL;
    struct hook *hook = xcalloc(1, sizeof(*hook));
    struct protocol_request request = {.type = PROTOCOL_OPEN,
                                       .owner = owner == getuid() ? PROTOCOL_CALLER : owner};
    hook->loader = loader;
    hook->socket = socket;
    set_timeout(socket, SO_RCVTIMEO, REPLY_SECONDS);
    send_request(hook, request, NULL);
    return hook;
}

/* Reads the reply to OPEN, once. The caller owns the cgroup's descriptor, or gets -1. */
static int receive_cgroup(struct hook *hook)
{
    struct fdpass_fds fds;

    if (hook->opened)
        return -1;
    hook->opened = true;
    return receive_reply(hook, &fds, 0) && fds.count == 1 ? fds.fds[0] : -1;
}

/* The kernel asks for write access to the cgroup, and to the one that the caller is in. */
static pid_t clone_into(int cgroup, uint64_t flags)
{
    struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    struct capabilities before;
    bool raised =
        capability_get(&before) &&
        capability_set((struct capabilities){before.effective | CAPABILITY(CAP_DAC_OVERRIDE),
                                             before.permitted, before.inheritable});
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    bool in_new_namespace = child == 0 && (flags & CLONE_NEWUSER);

    if (raised && !in_new_namespace && !capability_set(before))
        die_errno("cannot lower CAP_DAC_OVERRIDE");
    return child;
}

pid_t hook_clone(struct hook *hook, uint64_t flags)
{
    autoclose int cgroup = hook ? receive_cgroup(hook) : -1;
    pid_t child = cgroup >= 0 ? clone_into(cgroup, flags) : -1;

    return child >= 0 ? child : process_clone(flags);
}

bool hook_attach(struct hook *hook, pid_t init, int box_socket, struct error *error)
{
    release_fd(&(int){receive_cgroup(hook)});

    autoclose int pidfd = (int)syscall(SYS_pidfd_open, init, 0);
    struct fdpass_fds sent = {
        .fds = {[PROTOCOL_FD_INIT] = pidfd, [PROTOCOL_FD_BOX_SOCKET] = box_socket},
        .count = PROTOCOL_ATTACH_FDS,
    };

    if (pidfd < 0)
        return error_set(error, "cannot open the box's init: %s", strerror(errno));
    send_request(hook, (struct protocol_request){.type = PROTOCOL_ATTACH}, &sent);
    if (!receive_reply(hook, &hook->fds, PROTOCOL_HOOK_FDS))
        return *error = hook->failure, false;

    hook->state = mmap(NULL, sizeof(*hook->state), PROT_READ, MAP_SHARED,
                       hook->fds.fds[PROTOCOL_FD_STATE], 0);
    if (hook->state == MAP_FAILED || !ring_map(&hook->ring, hook_fd(hook), MAP_RING_BYTES))
        die_errno("cannot map the eBPF hook's refusals");
    return true;
}

bool hook_is_busy(const struct hook *hook)
{
    return hook->updates.count > 0;
}

int hook_reply_fd(const struct hook *hook)
{
    return hook->socket;
}

static void send_update(const struct hook *hook)
{
    struct protocol_entry entry = hook->updates.items[hook->updates_done];

    send_request(hook, (struct protocol_request){.type = PROTOCOL_UPDATE, .entry = entry}, NULL);
}

bool hook_take_reply(struct hook *hook, struct error *error)
{
    struct fdpass_fds none;
    bool updated = receive_reply(hook, &none, 0);

    if (updated && ++hook->updates_done < hook->updates.count)
        send_update(hook);
    else
        hook->updates.count = hook->updates_done = 0;
    return updated || error_set(error, "%s", hook->failure.what);
}

static bool update(struct hook *hook, struct protocol_entry entry)
{
    if (!hook->loader_updates) {
        union bpf_attr attributes;

        memset(&attributes, 0, sizeof(attributes));
        attributes.map_fd = (uint32_t)hook->fds.fds[entry.map];
        attributes.key = (uintptr_t)&entry.key;
        attributes.value = (uintptr_t)&entry.value;
        if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &attributes, sizeof(attributes)) == 0)
            return true;
        if (errno != EPERM)
            return false;
        hook->loader_updates = true;
    }
    if (hook->failure.what[0]) {
        errno = EIO;
        return false;
    }
    vec_push(&hook->updates, entry);
    if (hook->updates.count == 1)
        send_update(hook);
    return true;
}

/* Covers the range with the fewest aligned blocks. */
static bool add_range(struct hook *hook, uint32_t set, struct port_range range)
{
    for (uint32_t port = range.first; port <= range.last;) {
        unsigned free_bits = (unsigned)__builtin_ctz(port | 1U << MAP_PORT_BITS);

        while (port + (1U << free_bits) - 1 > range.last)
            free_bits--;
        struct map_port_key key = {.prefix = MAP_SET_BITS + MAP_PORT_BITS - free_bits,
                                   .set = set,
                                   .port = htons((uint16_t)port)};
        if (!update(hook, (struct protocol_entry){.map = PROTOCOL_FD_PORTS, .key.port = key}))
            return false;
        port += 1U << free_bits;
    }
    return true;
}

static bool same_ports(const ports *a, const ports *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

/* Finds the set's number, first writing the set to the kernel if it is new. */
static bool number_set(struct hook *hook, const ports *wanted, uint32_t *number)
{
    for (*number = 0; *number < hook->sets.count; ++*number)
        if (same_ports(&hook->sets.items[*number], wanted))
            return true;

    vec_push(&hook->sets, (ports){0});
    ports *copy = &hook->sets.items[*number];
    vec_each (range, wanted)
        if (!add_range(hook, *number, *range)) {
            /* Part of it is in the kernel. No real set has a backward range, so none will match. */
            vec_push(copy, (struct port_range){1, 0});
            return false;
        }
    vec_each (range, wanted)
        vec_push(copy, *range);
    return true;
}

bool hook_set(struct hook *hook, struct address network, unsigned prefix, const ports *permitted)
{
    struct protocol_entry entry = {.map = PROTOCOL_FD_NETWORKS, .key.network.prefix = prefix};

    network = address_masked(network, prefix);
    memcpy(&entry.key.network.address, network.bytes, sizeof(network.bytes));
    return number_set(hook, permitted, &entry.value) && update(hook, entry);
}

int hook_fd(const struct hook *hook)
{
    return hook->fds.fds[PROTOCOL_FD_REFUSALS];
}

uint64_t hook_drain(struct hook *hook, void (*refused)(const struct hook_refusal *refusal))
{
    struct map_refusal record;
    uint64_t reported = hook->lost;

    /* At most a ring's worth, so that a flood cannot keep the caller from its other work. */
    for (size_t left = MAP_RING_BYTES / sizeof(record);
         left > 0 && ring_take(&hook->ring, &record, sizeof(record)); left--) {
        struct hook_refusal refusal = {
            .port = ntohs(record.port), .udp = record.udp, .pid = (pid_t)record.pid};

        memcpy(refusal.address.bytes, &record.address, sizeof(record.address));
        memcpy(refusal.comm, record.comm, sizeof(record.comm));
        refused(&refusal);
    }
    hook->lost = __atomic_load_n(&hook->state->lost, __ATOMIC_RELAXED);
    return hook->lost - reported;
}

/* The loader's end closes when it exits. One that takes longer finishes on its own. */
static void stop_loader(const struct hook *hook)
{
    struct protocol_reply unread;
    ssize_t length;

    shutdown(hook->socket, SHUT_WR);
    set_timeout(hook->socket, SO_RCVTIMEO, CLOSE_SECONDS);
    while ((length = fdpass_receive(hook->socket, &unread, sizeof(unread), NULL)) > 0)
        continue;
    if (hook->loader > 0 && (length == 0 || errno == ECONNRESET))
        process_wait(hook->loader);
}

void hook_close(struct hook *hook)
{
    if (!hook)
        return;
    if (hook->state) {
        munmap((void *)hook->state, sizeof(*hook->state));
        ring_unmap(&hook->ring);
    }
    fdpass_close_fds(&hook->fds);
    stop_loader(hook);
    close(hook->socket);
    vec_each (set, &hook->sets)
        ports_free(set);
    free(hook->sets.items);
    free(hook->updates.items);
    free(hook);
}
