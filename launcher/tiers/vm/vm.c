/* SPDX-License-Identifier: MIT */
#include "tiers/vm/vm.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/privilege.h"
#include "host/host.h"
#include "host/places.h"
#include "seccomp-profiles/filter.h"
#include "tiers/installed.h"
#include "tiers/process/operations.h"
#include "tiers/shim.h"
#include "tiers/vm/kernel.h"
#include "tiers/vm/loopback.h"
#include "tiers/vm/proxy.h"
#include "tiers/vm/service.h"

#define ORIGIN "the virtual machine tier"
#define MEBIBYTES(count) ((uint64_t)(count) << 20)

enum {
    LEAST_GUEST_MIB = 256,
    MOST_DEFAULT_MIB = 16384,
    EMULATED_DEFAULT_MIB = 2048,
    /* What --memory leaves for QEMU, the file server and the box's private folders. */
    OVERHEAD_MIB = 128,
    EMULATED_OVERHEAD_MIB = 256,
    MOST_PROCESSORS = 64,
    CONNECT_MS = 30000,
};

static struct vm_machine machine;
static struct kernel kernel;
static char *disks;

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* It reports why not. */
static bool can_use_kvm(const char *path)
{
    if (machine.is_emulated || faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) == 0)
        return true;
    bool is_closed = errno == EACCES || errno == EPERM;

    report_with_fix(error_of("--tier vm: the box's user cannot use /dev/kvm: %s", strerror(errno)),
                    "%s",
                    is_closed ? "sudo usermod -aG kvm $USER, and log in again"
                              : "turn on virtualization in the firmware, or in the machine that "
                                "this one runs in");
    return false;
}

static void choose_size(const struct policy *policy)
{
    uint64_t limit = policy->limits[LIMIT_MEMORY].amount;
    uint64_t overhead = MEBIBYTES(machine.is_emulated ? EMULATED_OVERHEAD_MIB : OVERHEAD_MIB);
    uint64_t thousandths = policy->limits[LIMIT_CPUS].amount;
    struct sysinfo host;
    cpu_set_t usable;

    if (limit && limit < overhead + MEBIBYTES(LEAST_GUEST_MIB))
        die_with_fix(error_of("--memory %s is too little for --tier vm",
                              policy->limits[LIMIT_MEMORY].written),
                     "give it at least %dM", (int)(overhead >> 20) + LEAST_GUEST_MIB);
    if (sysinfo(&host) < 0)
        die_errno("cannot tell how much memory there is");
    uint64_t total = (uint64_t)host.totalram * host.mem_unit;
    machine.memory = limit ? smaller(limit - overhead, total)
                           : smaller(total / 2, MEBIBYTES(machine.is_emulated ? EMULATED_DEFAULT_MIB
                                                                              : MOST_DEFAULT_MIB));

    uint64_t most = sched_getaffinity(0, sizeof(usable), &usable) == 0
                        ? smaller((uint64_t)CPU_COUNT(&usable), MOST_PROCESSORS)
                        : MOST_PROCESSORS;
    uint64_t unlimited = machine.is_emulated ? 1 : most;
    machine.processors = (unsigned)smaller(most, (thousandths + 999) / 1000 ?: unlimited);
}

static void check_policy(const struct plan *plan)
{
#ifndef __x86_64__
    die_with_fix(error_of("--tier vm needs an x86-64 machine"), "use --tier gvisor");
#endif
    if (plan->policy->limits[LIMIT_PIDS].amount &&
        (plan->identity->uid == 0 || plan->policy->docker))
        die_with_fix(error_of("--pids cannot be enforced under --tier vm for root's processes, or "
                              "with --docker"),
                     "bound them with --memory instead");
    vec_each (mount, &plan->mounts)
        if (mount->purpose != FOR_SYSTEM && mount->kind != MOUNT_LINK &&
            (path_within(mount->target, "/dev") || path_within(mount->target, "/sys")))
            die_with_fix(
                error_of("--tier vm cannot show %s: the guest has a /dev and a /sys of its own",
                         mount->target),
                "leave it out, or use another tier");
}

static char *add_program(struct plan *plan, const char *name, const char *const *more,
                         const char *fix)
{
    char *path = installed_find(plan, name, more, fix);

    if (path && !plan_shows(plan, path) &&
        !plan_show(plan, path, MOUNT_READ, FOR_TOOLCHAIN, ORIGIN))
        die_errno("--tier vm: cannot show %s in the box", path);
    return path;
}

static void add_docker(struct plan *plan)
{
    autofree char *folder = path_join(places_state(), "vm-disks");

    disks = host_state_path(folder);
    plan_add(plan, MOUNT_WRITE, FOR_TOOLCHAIN, VM_DISKS, disks, ORIGIN);
    plan_set(plan, "DOCKER_HOST", "unix://" VM_DOCKER_SOCKET, ORIGIN);
}

static void add_to_plan(struct plan *plan)
{
    static const char *const helper_folders[] = {"/usr/libexec", "/usr/lib", "/usr/lib/qemu", NULL};

    machine.plan = plan;
    machine.is_emulated = plan->policy->vm_accel == VM_ACCEL_TCG;
    check_policy(plan);
    choose_size(plan->policy);
    bool has_kvm = can_use_kvm("/dev/kvm");
    machine.qemu = add_program(plan, "qemu-system-x86_64", (const char *[]){NULL},
                               "sudo apt install qemu-system-x86");
    machine.file_server =
        add_program(plan, "virtiofsd", helper_folders,
                    "sudo apt install virtiofsd (on Debian 12, qemu-system-common)");
    kernel = kernel_find(plan->policy);
    /* By now each missing piece has been named. */
    if (!has_kvm || !machine.qemu || !machine.file_server)
        die_quietly();

    if (!plan_covering(plan, "/sys"))
        plan_add(plan, MOUNT_EMPTY, FOR_SYSTEM, "/sys", NULL, ORIGIN);
    plan_add(plan, MOUNT_PRIVATE, FOR_TOOLCHAIN, VM_ROOT, NULL, ORIGIN);
    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, VM_KERNEL, kernel.image, ORIGIN);
    plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, VM_INITRAMFS, kernel.initramfs, ORIGIN);
    if (!machine.is_emulated)
        plan_add(plan, MOUNT_READ, FOR_TOOLCHAIN, VM_KVM, "/dev/kvm", ORIGIN);
    if (plan->policy->docker)
        add_docker(plan);
}

/* The box is not there yet, so this may still wait and die. */
static void attach(const struct tier_box *box)
{
    autoclose int folder = disks ? host_make_folder(disks) : -1;

    if (disks && folder < 0)
        die_errno("--docker: cannot make %s", disks);
    kernel_prepare(&kernel);
    operations_attach(box);
}

static void confine(const struct plan *plan)
{
    const struct identity *user = plan->identity;

    machine.qemu_users = shim_make_users(user, user->uid, user->gid);
    machine.file_server_users = shim_make_users(user, user->uid, user->gid);
    /* This forgets the supervisor's descriptors before the monitor's can take their numbers. */
    loop_init();
    /* The policy's own filters apply in the guest. */
    privilege_drop_all();
    filter_apply(&filter_nested);
    if (!can_use_kvm(VM_KVM))
        die_quietly();
}

static pid_t start_proxy(const struct plan *plan, char **argv, bool is_first,
                         void (*stopped)(int signal))
{
    pid_t shim = shim_fork();

    if (shim == 0)
        proxy_main(&machine, plan, argv, is_first, stopped);
    return shim;
}

static pid_t start(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    return start_proxy(plan, argv, true, stopped);
}

static pid_t start_another(const struct plan *plan, char **argv, void (*stopped)(int signal))
{
    return start_proxy(plan, argv, false, stopped);
}

static int open_in_box(const char *path, int flags)
{
    return file_open_exact(operations_box()->root, path + 1, flags, 0);
}

static void on_greeting(struct watch *watch, uint32_t events)
{
    struct tier_call *call = CONTAINER_OF(watch, struct tier_call, watch);

    (void)events;
    loop_watch(watch, 0);
    if (read(watch->fd, &(char){0}, 1) == 1)
        tier_call_succeed(call, take_fd(&watch->fd));
    else
        tier_call_fail(call, ECONNREFUSED);
}

static void connect_in(uint16_t port, struct tier_call *call)
{
    tier_call_begin(call, CONNECT_MS);
    identity_as_box(true);
    autoclose int service = open_in_box(VM_SERVICE, O_PATH);
    autofree char *path = xasprintf("/proc/self/fd/%d", service);
    int channel = service_open_channel(path, SOCK_NONBLOCK, VM_PURPOSE(VM_LOOPBACK, port));

    identity_as_box(false);
    tier_call_watch(call, channel, EPOLLIN, on_greeting);
}

static void list_listeners(ports *found)
{
    struct vm_ports set;

    identity_as_box(true);
    autoclose int file = open_in_box(VM_LISTENERS, O_RDONLY | O_NONBLOCK);
    identity_as_box(false);
    if (file < 0 || pread(file, &set, sizeof(set), 0) != sizeof(set))
        return;
    for (unsigned port = 1, count = 0; port <= UINT16_MAX && count < 1024; port++) {
        if (loopback_has(&set, port)) {
            ports_add(found, (struct port_range){(uint16_t)port, (uint16_t)port});
            count++;
        }
    }
}

static bool shares_in_place(const struct plan *plan, const struct mount *view)
{
    (void)plan;
    return !path_within(view->target, "/dev") && !path_within(view->target, "/sys");
}

static void share(const struct plan *plan, struct tier_call *call)
{
    operations_in_namespaces.share(plan, call);
}

/* The file server shows the box's mounts, and the shims use its terminals. */
static const struct tier_operations operations = {
    .attach = attach,
    .signal = operations_signal,
    .freeze = operations_freeze,
    .thaw = operations_thaw,
    .wants_input = operations_wants_input,
    .reprotect = operations_reprotect,
    .put_files = operations_put_files,
    .connect_in = connect_in,
    .list_listeners = list_listeners,
    .exec = operations_exec,
    .shares_in_place = shares_in_place,
    .share = share,
};

const struct tier tier_vm = {
    .plan = {.name = "vm", .mounts = true, .add = add_to_plan},
    .init = {confine, start, start_another, shim_signal},
    .operations = &operations,
};
