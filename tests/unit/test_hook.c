/* SPDX-License-Identifier: MIT */
/*
 * The hook alone: no gateway, and a network namespace in which every address is local. A TCP
 * connect that the hook permits is thus refused by the empty port, and one that it refuses gives
 * EPERM.
 */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "bpf/hook.h"
#include "proto/fdpass.h"
#include "seccomp-profiles/filter.h"

enum {
    NOBODY = 65534,
    NAMESPACES = CLONE_NEWPID | CLONE_NEWNET,
};

enum action {
    TCP_CONNECT,
    TCP_FAST_OPEN,
    UDP_CONNECT,
    UDP_SEND,
    ENTER_INNER_NETWORK,
};

struct order {
    enum action action;
    union socket_address to;
    socklen_t length;
};

static struct hook *hook;
static struct error error;
static pid_t init;
static int orders;
static int box_socket;
static VEC(struct hook_refusal) refusals;

/* Routes every address to the loopback device of the caller's network namespace. */
static int route_everything_locally(void)
{
    pid_t child = fork();

    if (child == 0) {
        execl("/bin/sh", "sh", "-ec",
              "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up;"
              "ip route add local 0.0.0.0/0 dev lo; ip -6 route add local ::/0 dev lo",
              (char *)NULL);
        _exit(127);
    }
    return process_wait(child);
}

static int carry_out(const struct order *order)
{
    if (order->action == ENTER_INNER_NETWORK)
        return unshare(CLONE_NEWNET) < 0 ? errno : route_everything_locally();

    bool tcp = order->action == TCP_CONNECT || order->action == TCP_FAST_OPEN;
    autoclose int fd = socket(order->to.any.sa_family, tcp ? SOCK_STREAM : SOCK_DGRAM, 0);

    if (order->action == TCP_CONNECT || order->action == UDP_CONNECT)
        return connect(fd, &order->to.any, order->length) < 0 ? errno : 0;
    return sendto(fd, "x", 1, tcp ? MSG_FASTOPEN : 0, &order->to.any, order->length) < 0 ? errno
                                                                                         : 0;
}

static _Noreturn void be_init(int channel)
{
    struct fdpass_fds own = {{socket(AF_INET, SOCK_DGRAM, 0)}, 1};
    int result = route_everything_locally();
    struct order order;

    process_close_others((int[]){channel, own.fds[0]}, 2);
    prctl(PR_SET_NAME, "prober");
    fdpass_send(channel, &result, sizeof(result), &own);
    while (fdpass_receive(channel, &order, sizeof(order), NULL) == sizeof(order)) {
        result = carry_out(&order);
        fdpass_send(channel, &result, sizeof(result), NULL);
    }
    _exit(0);
}

static void open_hook(uid_t owner)
{
    hook = hook_open(owner, &error);
    if (!hook)
        cr_skip_test("%s", error.what);
}

static void start_init(bool born_inside)
{
    struct fdpass_fds fds;
    int ends[2];
    int status;

    fdpass_pair(ends);
    init = born_inside ? hook_clone(hook, NAMESPACES) : process_clone(NAMESPACES);
    if (init == 0)
        be_init(ends[1]);
    cr_assert_gt(init, 0);
    close(ends[1]);
    orders = ends[0];
    cr_assert_eq(fdpass_receive(orders, &status, sizeof(status), &fds), sizeof(status));
    cr_assert_eq(status, 0, "cannot set up the routes");
    box_socket = fds.fds[0];
}

static void start_box(void)
{
    open_hook(getuid());
    start_init(true);
    cr_assert(hook_attach(hook, init, box_socket, &error), "%s", error.what);
}

static void end_box(void)
{
    if (init > 0) {
        close(orders);
        process_wait(init);
    }
    hook_close(hook);
    init = 0;
    hook = NULL;
}

TestSuite(hook, .fini = end_box);

static struct address parsed(const char *text)
{
    struct address address;

    cr_assert(address_parse(text, &address));
    return address;
}

/* The errno that init gets. An address written with colons is tried on an IPv6 socket. */
static int try(enum action action, const char *host, uint16_t port)
{
    struct order order = {.action = action};
    struct address address = parsed(host);
    int result;

    order.length = address_to_socket(address, port, &order.to);
    if (strchr(host, ':')) {
        order.to.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        memcpy(&order.to.v6.sin6_addr, address.bytes, sizeof(address.bytes));
        order.length = sizeof(order.to.v6);
    }
    cr_assert(fdpass_send(orders, &order, sizeof(order), NULL));
    cr_assert_eq(fdpass_receive(orders, &result, sizeof(result), NULL), sizeof(result));
    return result;
}

static bool connects(const char *host, uint16_t port)
{
    int result = try(TCP_CONNECT, host, port);

    cr_assert(result == EPERM || result == ECONNREFUSED, "%s: %s", host, strerror(result));
    return result != EPERM;
}

static void permit(const char *network, unsigned prefix, uint16_t first, uint16_t last)
{
    ports set = {0};

    if (first)
        ports_add(&set, (struct port_range){first, last});
    cr_assert(hook_set(hook, parsed(network), prefix, &set));
    ports_free(&set);
}

static void collect(const struct hook_refusal *refusal)
{
    vec_push(&refusals, *refusal);
}

static size_t count_refusals(void)
{
    cr_assert_eq(hook_drain(hook, collect), 0);
    return refusals.count;
}

/* The folder of the hook's cgroup that `pid` is in, or NULL. */
static char *hook_cgroup_of(pid_t pid)
{
    autofree char *file = xasprintf("/proc/%d/cgroup", pid);
    autotext struct text groups = {0};

    cr_assert(file_read(AT_FDCWD, file, 1 << 16, &groups));
    char *line = strstr(groups.data, "0::/");
    cr_assert_not_null(line);
    if (!strstr(line, "/agentjail-"))
        return NULL;
    bool hybrid = access("/sys/fs/cgroup/unified", F_OK) == 0;
    return xasprintf("/sys/fs/cgroup%s%s", hybrid ? "/unified" : "", string_trim(line + 3));
}

Test(hook, connect_follows_the_longest_prefix)
{
    start_box();
    cr_expect_not(connects("203.0.113.7", 443));
    cr_expect_not(connects("2001:db8::7", 443));

    permit("203.0.113.0", ADDRESS_V4_PREFIX + 24, 443, 443);
    permit("203.0.113.8", ADDRESS_V4_PREFIX + 30, 0, 0);
    permit("2001:db8::", 32, 443, 443);
    permit("2001:db8::8", ADDRESS_BITS, 22, 22);
    cr_expect(connects("203.0.113.7", 443));
    cr_expect(connects("::ffff:203.0.113.7", 443));
    cr_expect(connects("2001:db8::7", 443));
    cr_expect(connects("2001:db8::8", 22));
    cr_expect_not(connects("203.0.113.7", 444));
    cr_expect_not(connects("203.0.113.9", 443));
    cr_expect_not(connects("::ffff:203.0.113.9", 443));
    cr_expect_not(connects("198.51.100.7", 443));
    cr_expect_not(connects("2001:db8::8", 443));
    cr_expect_eq(try(TCP_FAST_OPEN, "203.0.113.9", 443), EPERM);
    cr_expect_neq(try(TCP_FAST_OPEN, "203.0.113.7", 443), EPERM);

    permit("203.0.113.0", ADDRESS_V4_PREFIX + 24, 0, 0);
    cr_expect_not(connects("203.0.113.7", 443));
}

Test(hook, the_box_itself_and_dns_always_pass)
{
    const char *const local[] = {"127.0.0.1", "127.9.9.9",        "0.0.0.0",  "::1",
                                 "::",        "::ffff:127.0.0.1", "28.0.0.1", "3a61:6a00::1"};

    start_box();
    for (size_t i = 0; i < ARRAY_LEN(local); i++) {
        cr_expect(connects(local[i], 9), "%s", local[i]);
        cr_expect_eq(try(UDP_SEND, local[i], 9), 0, "%s", local[i]);
    }
    cr_expect(connects("203.0.113.7", 53));
    cr_expect_eq(count_refusals(), 0);
    cr_expect_not(connects("28.0.0.2", 9));
    cr_expect_not(connects("3a61:6a00::2", 9));
}

Test(hook, sendmsg_is_refused_even_where_tcp_is_permitted)
{
    const char *const remote[] = {"203.0.113.7", "2001:db8::7", "::ffff:203.0.113.7"};

    start_box();
    permit("::", 0, 443, 443);
    for (size_t i = 0; i < ARRAY_LEN(remote); i++) {
        cr_expect_eq(try(UDP_SEND, remote[i], 443), EPERM, "%s", remote[i]);
        cr_expect_eq(try(UDP_SEND, remote[i], 53), 0, "%s", remote[i]);
        cr_expect_eq(try(UDP_CONNECT, remote[i], 9), 0, "%s", remote[i]);
    }
    cr_expect_eq(try(UDP_SEND, "224.0.0.251", 5353), EPERM);
    cr_expect_eq(try(UDP_SEND, "ff05::fb", 5353), EPERM);
    cr_assert_eq(count_refusals(), ARRAY_LEN(remote));
    cr_expect(refusals.items[0].udp);
}

Test(hook, a_refusal_names_the_process)
{
    start_box();
    struct pollfd waiting = {.fd = hook_fd(hook), .events = POLLIN};

    cr_expect_eq(poll(&waiting, 1, 0), 0);
    cr_expect_not(connects("203.0.113.7", 5432));
    cr_expect_eq(poll(&waiting, 1, 5000), 1);
    cr_assert_eq(count_refusals(), 1);
    cr_expect_eq(poll(&waiting, 1, 0), 0);
    cr_expect(address_equal(refusals.items[0].address, parsed("203.0.113.7")));
    cr_expect_eq(refusals.items[0].port, 5432);
    cr_expect_not(refusals.items[0].udp);
    cr_expect_gt(refusals.items[0].pid, 1);
    cr_expect_str_eq(refusals.items[0].comm, "prober");
}

Test(hook, a_flood_is_counted_in_full)
{
    const size_t flood = 4000;
    uint64_t lost = 0;

    start_box();
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < flood; i++)
            try(TCP_CONNECT, "203.0.113.7", 9);
        lost += hook_drain(hook, collect);
    }
    cr_expect_gt(lost, 0);
    cr_expect_eq(refusals.count + lost, 2 * flood);
}

Test(hook, a_large_port_set_is_exact)
{
    ports set = {0};

    start_box();
    for (uint16_t first = 100; first < 1000; first += 13)
        ports_add(&set, (struct port_range){first, first + first % 11});
    ports_add(&set, (struct port_range){1001, UINT16_MAX});
    cr_assert(hook_set(hook, parsed("203.0.113.7"), ADDRESS_BITS, &set));
    for (uint16_t port = 90; port < 1030; port++)
        cr_expect_eq(connects("203.0.113.7", port), ports_contain(&set, port), "port %u", port);
    cr_expect(connects("203.0.113.7", UINT16_MAX));
    ports_free(&set);
}

Test(hook, every_name_fits)
{
    ports set = {0};
    bool fitted = true;

    start_box();
    ports_add(&set, (struct port_range){443, 443});
    for (unsigned slot = ADDRESS_SLOT_FIRST_NAME; fitted && slot < ADDRESS_SLOTS; slot++)
        fitted = hook_set(hook, address_of_slot(slot, AF_INET), ADDRESS_BITS, &set) &&
                 hook_set(hook, address_of_slot(slot, AF_INET6), ADDRESS_BITS, &set);
    cr_assert(fitted, "%s", strerror(errno));
    cr_expect(connects("28.0.255.254", 443));
    cr_expect_not(connects("28.0.255.254", 80));
    ports_free(&set);
}

Test(hook, an_inner_network_is_left_alone)
{
    start_box();
    cr_expect_not(connects("203.0.113.7", 443));
    cr_assert_eq(try(ENTER_INNER_NETWORK, "::", 0), 0);
    cr_expect(connects("203.0.113.7", 443));
}

/* Runs `steps` in a child, since Criterion cannot finish a test in a process without rights. */
static void expect_of_child(bool (*steps)(void))
{
    pid_t child = fork();

    if (child == 0)
        _exit(!steps());
    cr_expect_eq(process_wait(child), 0);
}

static bool attach_and_permit_as_nobody(void)
{
    struct port_range https = {443, 443};

    return setresuid(NOBODY, NOBODY, NOBODY) == 0 && hook_attach(hook, init, box_socket, &error) &&
           hook_set(hook, address_from_v4("\xcb\x00\x71\x07"), ADDRESS_BITS, &(ports){&https, 1});
}

static bool do_so_without_the_bpf_call(void)
{
    filter_apply(&filter_default);
    bool working = attach_and_permit_as_nobody() && hook_is_busy(hook);
    while (working && hook_is_busy(hook))
        working = hook_take_reply(hook, &error);
    return working;
}

static void expect_working_hook(bool (*steps)(void))
{
    open_hook(getuid());
    start_init(false);
    expect_of_child(steps);
    cr_expect(connects("203.0.113.7", 443));
    cr_expect_not(connects("203.0.113.7", 80));
}

Test(hook, works_after_the_launcher_gives_up_root)
{
    expect_working_hook(attach_and_permit_as_nobody);
}

Test(hook, works_where_the_kernel_denies_the_launcher_bpf)
{
    expect_working_hook(do_so_without_the_bpf_call);
}

static bool opening_as_nobody_fails(void)
{
    return (getuid() != 0 || setresuid(NOBODY, NOBODY, NOBODY) == 0) &&
           !hook_open(getuid(), &error) && *error.fix;
}

Test(hook, an_ordinary_user_is_told_why_not)
{
    expect_of_child(opening_as_nobody_fails);
}

static void expect_attach_to_fail(pid_t pid, int socket, const char *cause)
{
    cr_assert_not(hook_attach(hook, pid, socket, &error));
    cr_expect_not_null(strstr(error.what, cause), "%s", error.what);
    cr_expect_null(hook_cgroup_of(pid));
}

Test(hook, refuses_a_process_that_is_no_init)
{
    open_hook(getuid());
    start_init(false);
    expect_attach_to_fail(getpid(), box_socket, "not the init");
}

Test(hook, refuses_the_box_of_another_user)
{
    open_hook(NOBODY);
    start_init(true);
    expect_attach_to_fail(init, box_socket, "not the init");
}

Test(hook, refuses_the_callers_own_network)
{
    open_hook(getuid());
    start_init(true);
    expect_attach_to_fail(init, orders, "no network namespace");
}

Test(hook, closing_removes_the_cgroup)
{
    open_hook(getuid());
    start_init(true);
    autofree char *cgroup = hook_cgroup_of(init);

    cr_assert_not_null(cgroup, "init was not born in the cgroup");
    cr_assert(hook_attach(hook, init, box_socket, &error), "%s", error.what);
    cr_expect_eq(access(cgroup, F_OK), 0);
    end_box();
    cr_expect_neq(access(cgroup, F_OK), 0);
}

static _Noreturn void be_doomed_launcher(int channel)
{
    setpgid(0, 0);
    hook = hook_open(getuid(), &error);
    pid_t child = hook_clone(hook, NAMESPACES);

    if (child > 0)
        fdpass_send(channel, &child, sizeof(child), NULL);
    sleep(30);
    _exit(1);
}

Test(hook, killing_the_launchers_group_leaves_no_cgroup)
{
    pid_t box;
    int ends[2];

    open_hook(getuid());
    fdpass_pair(ends);
    pid_t launcher = fork();
    if (launcher == 0)
        be_doomed_launcher(ends[1]);
    cr_assert_gt(launcher, 0);
    close(ends[1]);
    cr_assert_eq(fdpass_receive(ends[0], &box, sizeof(box), NULL), sizeof(box));
    autofree char *cgroup = hook_cgroup_of(box);

    cr_assert_eq(kill(-launcher, SIGKILL), 0);
    process_wait(launcher);
    cr_assert_not_null(cgroup);
    for (int tries = 0; tries < 1000 && access(cgroup, F_OK) == 0; tries++)
        usleep(10000);
    cr_expect_neq(access(cgroup, F_OK), 0);
}
