/* SPDX-License-Identifier: MIT */
#include "tiers/guest/vm/system.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <net/if.h>
#include <net/route.h>
#include <poll.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"

#define INTERFACE "eth0"

enum {
    RETRY_MS = 2,
    MAX_MODULE_BYTES = 256 << 20,
    SAFE = MS_NOSUID | MS_NODEV,
};

/* The kernel's struct in6_ifreq, whose header clashes with the C library's. */
struct address_request {
    struct in6_addr address;
    uint32_t prefix;
    int index;
};

void system_mount(const char *type, const char *target, unsigned long flags, const char *options)
{
    (void)!mkdir(target, 0755);
    if (mount(string_equal(type, "virtiofs") ? "root" : type, target, type, flags, options) < 0)
        die_errno("the guest cannot mount %s on %s", type, target);
}

/*
 * The host has chosen the modules, so checking their signatures only takes time. Without its last
 * byte a module counts as unsigned, which a kernel may refuse.
 */
static void load_module(const char *path)
{
    autotext struct text module = {0};

    if (!file_read(AT_FDCWD, path, MAX_MODULE_BYTES, &module) ||
        (syscall(SYS_init_module, module.data, module.length - 1, "") < 0 &&
         syscall(SYS_init_module, module.data, module.length, "") < 0 && errno != EEXIST))
        die_errno("the guest cannot load %s", path);
    unlink(path);
}

static void load_modules(void)
{
    glob_t modules;

    if (glob(VM_MODULES "/*", 0, NULL, &modules) != 0)
        return;
    for (char **path = modules.gl_pathv; *path; path++)
        load_module(*path);
    globfree(&modules);
}

/* Returns -1 until the port is there. Its device appears a moment before it can be opened. */
static int open_port(void)
{
    glob_t ports;

    if (glob("/dev/vport*p1", 0, NULL, &ports) != 0)
        return -1;
    int port = open(*ports.gl_pathv, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (port < 0 && errno != ENXIO)
        die_errno("the guest cannot open its link");
    globfree(&ports);
    return port;
}

int system_boot(void)
{
    struct pollfd link = {.events = POLLOUT};

    load_modules();
    system_mount("devtmpfs", "/dev", MS_NOSUID, NULL);
    while ((link.fd = open_port()) < 0)
        poll(NULL, 0, RETRY_MS);
    /* It is hung up until the host's side has connected. */
    while (poll(&link, 1, -1) < 0 || link.revents != POLLOUT)
        poll(NULL, 0, RETRY_MS);
    return link.fd;
}

static void set_kernel(const char *name, const char *value)
{
    autofree char *path = xasprintf("/proc/sys/%s", name);

    file_write_string(AT_FDCWD, path, value);
}

static void enter_root(const struct vm_setup *setup)
{
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"fd/0", "/dev/stdin"},
                                           {"fd/1", "/dev/stdout"},
                                           {"fd/2", "/dev/stderr"}};
    autofree char *room = xasprintf("size=%" PRIu64, setup->shm_bytes);

    /* A hidden file is a device, which only nodev keeps from opening as an empty one. */
    system_mount("virtiofs", "/box", SAFE, NULL);
    if (chdir("/box") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        die_errno("the guest cannot enter the box's root");
    system_mount("proc", "/proc", SAFE, NULL);
    system_mount("sysfs", "/sys", SAFE, NULL);
    system_mount("devtmpfs", "/dev", MS_NOSUID, NULL);
    system_mount("devpts", "/dev/pts", MS_NOSUID, "ptmxmode=666,mode=620");
    system_mount("tmpfs", "/dev/shm", SAFE, room);
    system_mount("tmpfs", SYSTEM_PRIVATE, MS_NOSUID, "mode=711");
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        (void)!symlink(links[i][0], links[i][1]);
}

static struct sockaddr address4(const char *text)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr any;
    } address = {.v4 = {.sin_family = AF_INET}};

    inet_pton(AF_INET, text, &address.v4.sin_addr);
    return address.any;
}

static bool raise_ipv4(void)
{
    autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct rtentry route = {.rt_flags = RTF_UP | RTF_GATEWAY,
                            .rt_dst = address4("0.0.0.0"),
                            .rt_genmask = address4("0.0.0.0"),
                            .rt_gateway = address4(VM_NET4 "2")};

    return ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0 &&
           ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = INTERFACE, .ifr_flags = IFF_UP}) ==
               0 &&
           ioctl(fd, SIOCSIFADDR,
                 &(struct ifreq){.ifr_name = INTERFACE, .ifr_addr = address4(VM_NET4 "15")}) == 0 &&
           ioctl(fd, SIOCSIFNETMASK,
                 &(struct ifreq){.ifr_name = INTERFACE, .ifr_addr = address4("255.255.255.0")}) ==
               0 &&
           ioctl(fd, SIOCADDRT, &route) == 0;
}

static bool raise_ipv6(void)
{
    autoclose int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct address_request own = {.prefix = 64, .index = (int)if_nametoindex(INTERFACE)};
    struct in6_rtmsg route = {.rtmsg_flags = RTF_UP | RTF_GATEWAY, .rtmsg_ifindex = own.index};

    inet_pton(AF_INET6, VM_NET6 "15", &own.address);
    inet_pton(AF_INET6, VM_NET6 "2", &route.rtmsg_gateway);
    return fd < 0 || (ioctl(fd, SIOCSIFADDR, &own) == 0 && ioctl(fd, SIOCADDRT, &route) == 0);
}

void system_enter(const struct vm_setup *setup)
{
    enter_root(setup);
    set_kernel("kernel/hostname", setup->hostname);
    set_kernel("kernel/modprobe", "\n");
    set_kernel("fs/nr_open", "1073741816");
    set_kernel("net/ipv6/conf/" INTERFACE "/accept_dad", "0");
    set_kernel("net/ipv6/conf/" INTERFACE "/accept_ra", "0");
    if (!raise_ipv4() || (setup->has_ipv6 && !raise_ipv6()))
        die_errno("the guest cannot set up its network");
}
