/* SPDX-License-Identifier: MIT */
#include "tiers/vm/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/child.h"
#include "base/file.h"
#include "confine/privilege.h"
#include "seccomp-profiles/filter.h"

#define EXPORT VM_ROOT "/export"
#define DEVICES VM_ROOT "/dev"
#define DISK_BYTES ((off_t)64 << 30)

static bool enter(int users)
{
    return setns(users, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0;
}

static bool keep_capabilities(void)
{
    struct capabilities held;

    if (!capability_get(&held))
        return false;
    held.inheritable = held.permitted;
    if (!capability_set(held))
        return false;
    for (long capability = 0; held.permitted >> capability & 1; capability++)
        if (prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_RAISE, capability, 0L, 0L) < 0)
            return false;
    return true;
}

/* The server takes on the ids of whoever makes a file. With this, it makes each as the user. */
static void ignore_id_changes(void)
{
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setresuid, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setresgid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    filter_apply(&(struct sock_fprog){ARRAY_LEN(code), code});
}

/* The export is a slave of the box's mounts, so it gets each protection that is mounted later. */
static bool prepare_file_server(const void *context)
{
    static const char *const covered[] = {EXPORT "/proc", EXPORT "/sys", EXPORT "/dev",
                                          EXPORT VM_ROOT};
    const struct vm_machine *machine = context;

    if (!enter(machine->file_server_users) || mkdir(EXPORT, 0700) < 0 ||
        mount("/", EXPORT, NULL, MS_BIND | MS_REC, NULL) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(covered); i++)
        if (mount("none", covered[i], "tmpfs", MS_RDONLY, "mode=755") < 0)
            return false;
    ignore_id_changes();
    umask(0);
    return keep_capabilities();
}

/* child_start() runs `prepare` once the descriptors are in place, which may replace these. */
static struct vm_machine out_of_the_way(const struct vm_machine *machine)
{
    struct vm_machine moved = *machine;

    moved.qemu_users = fcntl(machine->qemu_users, F_DUPFD_CLOEXEC, CHILD_MAX_FDS);
    moved.file_server_users = fcntl(machine->file_server_users, F_DUPFD_CLOEXEC, CHILD_MAX_FDS);
    return moved;
}

static pid_t start(const struct vm_machine *machine, const char *const *argv,
                   bool (*prepare)(const void *context), const int *fds, size_t count)
{
    struct vm_machine moved = out_of_the_way(machine);
    pid_t child = child_start(
        &(struct child){.path = argv[0], .argv = argv, .prepare = prepare, .context = &moved}, fds,
        count);

    if (child < 0)
        die_errno("--tier vm: cannot start %s", argv[0]);
    close(moved.qemu_users);
    close(moved.file_server_users);
    return child;
}

/* The Rust virtiofsd takes these options of the C one too. */
pid_t programs_start_file_server(const struct vm_machine *machine, int listener, int errors)
{
    const char *const argv[] = {
        machine->file_server,
        "--fd=3",
        "--rlimit-nofile=0",
        "-o",
        ("source=" EXPORT ",sandbox=namespace,cache=auto,xattr,announce_submounts,"
         "modcaps=-dac_override:-mknod:-setfcap"),
        NULL,
    };

    return start(machine, argv, prepare_file_server, (int[]){-1, errors, errors, listener}, 4);
}

static bool add_device(const char *source, const char *target)
{
    return mknod(target, S_IFREG | 0600, 0) == 0 && mount(source, target, NULL, MS_BIND, NULL) == 0;
}

static bool prepare_qemu(const void *context)
{
    const struct vm_machine *machine = context;

    if (!enter(machine->qemu_users) || mkdir(DEVICES, 0700) < 0 ||
        !add_device("/dev/null", DEVICES "/null") ||
        !add_device("/dev/urandom", DEVICES "/urandom") ||
        (!machine->is_emulated && !add_device(VM_KVM, DEVICES "/kvm")) ||
        mount(DEVICES, "/dev", NULL, MS_BIND | MS_REC, NULL) < 0)
        return false;
    privilege_drop_all();
    filter_apply(&filter_default);
    return true;
}

/* An emulated guest reads the host's counter, and on a busy host it may fail to time that. */
static uint64_t counter_kilohertz(void)
{
    uint64_t ticks[2] = {0}, microseconds[2];

    for (size_t i = 0; i < 2; i++) {
        struct timespec now;

        nanosleep(&(struct timespec){0, (long)i * 10000000}, NULL);
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
#ifdef __x86_64__
        ticks[i] = __builtin_ia32_rdtsc();
#endif
        microseconds[i] = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    }
    return (ticks[1] - ticks[0]) * 1000 / (microseconds[1] - microseconds[0]);
}

/* It has no name, so nothing is left of it however the run ends. */
static int open_scratch_disk(void)
{
    int disk = file_open_exact(AT_FDCWD, VM_DISKS, O_TMPFILE | O_RDWR, 0600);

    if (disk < 0 || ftruncate(disk, DISK_BYTES) < 0)
        die_errno("--docker: cannot make a scratch disk in agentjail's state folder");
    return disk;
}

pid_t programs_start_qemu(const struct vm_machine *machine, int files, int link, int console,
                          int errors)
{
    autoclose int disk = machine->plan->policy->docker ? open_scratch_disk() : -1;
    autotext struct text line = {0};
    autotext struct text boot = {0};
    VEC(const char *) argv = {0};

    text_add(&boot, "console=ttyS0 quiet panic=-1 oops=panic reboot=t cryptomgr.notests "
                    "rcupdate.rcu_expedited=1 no_timer_check swiotlb=noforce");
    if (machine->is_emulated)
        text_printf(&boot, " tsc=reliable tsc_early_khz=%" PRIu64, counter_kilohertz());
    text_printf(&line,
                "-M microvm,rtc=on,memory-backend=ram %s -smp %u -m %" PRIu64 "M "
                "-object memory-backend-memfd,id=ram,share=on,size=%" PRIu64 "M",
                machine->is_emulated ? "-accel tcg,tb-size=128 -cpu max,vmx=off,svm=off"
                                     : "-accel kvm -cpu host,vmx=off,svm=off",
                machine->processors, machine->memory >> 20, machine->memory >> 20);
    /* virtiofsd dies on legacy virtio, which is the default here. */
    text_add(&line, " -nodefaults -no-user-config -display none -no-reboot"
                    " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny"
                    " -kernel " VM_KERNEL " -initrd " VM_INITRAMFS
                    " -global virtio-mmio.force-legacy=false"
                    " -chardev socket,id=files,fd=3"
                    " -device vhost-user-fs-device,chardev=files,tag=root"
                    " -chardev socket,id=link,fd=4 -device virtio-serial-device,max_ports=2"
                    " -device virtserialport,chardev=link,nr=1"
                    " -chardev socket,id=console,fd=5 -serial chardev:console"
                    " -netdev user,id=net,net=" VM_NET4 "0/24,ipv6-net=" VM_NET6 "/64"
                    " -device virtio-net-device,netdev=net");
    if (disk >= 0)
        text_add(&line, " -add-fd fd=6,set=1 -device virtio-blk-device,drive=disk -drive "
                        "id=disk,if=none,format=raw,cache=unsafe,discard=on,file.locking=off,"
                        "auto-read-only=off,file=/dev/fdset/1");
    vec_push(&argv, machine->qemu);
    for (char *rest = line.data; rest;)
        vec_push(&argv, strsep(&rest, " "));
    vec_push(&argv, "-append");
    vec_push(&argv, boot.data);
    vec_push(&argv, NULL);

    pid_t qemu = start(machine, argv.items, prepare_qemu,
                       (int[]){-1, errors, errors, files, link, console, disk}, 6 + (disk >= 0));
    release_memory(&argv.items);
    return qemu;
}
