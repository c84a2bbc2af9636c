/* SPDX-License-Identifier: MIT */
#include "tiers/vm/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/process.h"
#include "seccomp-profiles/filter.h"
#include "tiers/vm/link.h"
#include "tiers/vm/loopback.h"
#include "tiers/vm/programs.h"
#include "tiers/vm/requests.h"
#include "tiers/vm/service.h"
#include "tiers/vm/voice.h"

#define FILES_SOCKET VM_ROOT "/files"

enum {
    TICK_MS = 100,
    SILENCE_SECONDS = 30,
    EMULATED_SILENCE_SECONDS = 90,
    DYING_STEPS = 40, /* ticks from the end of its sockets to the end of QEMU, at most */
    PURPOSE_MS = 1000,
};

struct speaker {
    struct watch watch;
    struct voice voice;
};

static struct {
    const struct vm_machine *machine;
    int failures;
    pid_t qemu;
    pid_t file_server;
    struct speaker console, qemu_voice, file_server_voice;
    struct watch service;
    struct timer tick;
    unsigned silent_ticks; /* ticks, since the time that a box is suspended must not count */
    bool has_booted;
    struct requests requests;
} self;

static _Noreturn void fail(const struct error *error)
{
    if (error)
        file_write_all(self.failures, error, sizeof(*error));
    _exit(EXIT_FAILED);
}

static bool hear(struct speaker *speaker)
{
    char bytes[4096];
    ssize_t length = recv(speaker->watch.fd, bytes, sizeof(bytes), MSG_DONTWAIT);

    if (length > 0)
        voice_hear(&speaker->voice, bytes, (size_t)length);
    else if (length == 0 || errno != EAGAIN)
        loop_watch(&speaker->watch, 0);
    return length > 0;
}

static void on_voice(struct watch *watch, uint32_t events)
{
    (void)events;
    hear(CONTAINER_OF(watch, struct speaker, watch));
}

static const char *last_words(struct speaker *speaker)
{
    for (int chunks = 0; chunks < 64 && hear(speaker); chunks++)
        continue;
    return voice_last_words(&speaker->voice);
}

static bool has_ended(pid_t child, int *status)
{
    if (waitpid(child, status, WNOHANG) != child)
        return false;
    *status = process_exit_status(*status);
    return true;
}

/* Each program ends when the other does, the file server with status 0. */
static void check_programs(void)
{
    int of_files, of_qemu;
    bool files_ended = has_ended(self.file_server, &of_files);
    bool qemu_ended = has_ended(self.qemu, &of_qemu);

    for (int step = 0; files_ended && of_files == 0 && !qemu_ended && step < DYING_STEPS; step++) {
        poll(NULL, 0, TICK_MS);
        qemu_ended = has_ended(self.qemu, &of_qemu);
    }
    if (files_ended && (of_files != 0 || !qemu_ended))
        die("--tier vm: the file server, virtiofsd, has ended with status %d: %s", of_files,
            of_files > 128 ? strsignal(of_files - 128) : last_words(&self.file_server_voice));
    if (qemu_ended && of_qemu != 0)
        die("--tier vm: QEMU has ended with status %d: %s", of_qemu,
            of_qemu > 128 ? strsignal(of_qemu - 128) : last_words(&self.qemu_voice));
    if (qemu_ended)
        die("--tier vm: the guest has stopped%s: %s", self.has_booted ? "" : " while booting",
            last_words(&self.console));
}

static void on_link_failed(const char *why)
{
    /* That is more often a symptom than the cause. */
    for (int step = 0; step < DYING_STEPS; step++) {
        check_programs();
        poll(NULL, 0, TICK_MS);
    }
    die("--tier vm: the guest is cut off, since %s", why);
}

static void on_tick(struct timer *timer)
{
    uint64_t share = self.machine->plan->policy->limits[LIMIT_CPUS].amount;
    unsigned seconds = self.machine->is_emulated ? EMULATED_SILENCE_SECONDS : SILENCE_SECONDS;

    if (share > 0 && share < 1000)
        seconds = (unsigned)((uint64_t)seconds * 1000 / share);
    check_programs();
    if (++self.silent_ticks > seconds * (1000 / TICK_MS)) {
        if (self.has_booted)
            die("--tier vm: the guest hangs: it has not answered for %u s", seconds);
        die_with_fix(error_of("--tier vm: the guest has not booted in %u s: %s", seconds,
                              last_words(&self.console)),
                     "%s",
                     self.machine->is_emulated
                         ? "try another kernel, with --vm-kernel"
                         : "if this machine is virtual itself, turn on nested virtualization");
    }
    /* The gateway's listeners change with `agentjail allow`. */
    if (self.has_booted)
        loopback_announce();
    loop_after(timer, TICK_MS);
}

static void on_client(struct watch *watch, uint32_t events)
{
    autoclose int client = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    uint32_t purpose;

    (void)events;
    if (client >= 0 && poll(&(struct pollfd){client, POLLIN, 0}, 1, PURPOSE_MS) > 0 &&
        read(client, &purpose, sizeof(purpose)) == sizeof(purpose))
        link_open(purpose, link_ends_of(take_fd(&client)));
}

static void on_alive(void)
{
    self.silent_ticks = 0;
    if (self.has_booted)
        return;
    self.has_booted = true;
    link_note(VM_SETUP, &self.requests.setup, sizeof(self.requests.setup));
    loopback_announce();
    if (!loop_watch(&self.service, EPOLLIN))
        die_errno("--tier vm: cannot serve the guest");
}

static void offer_socket(const char *path, size_t *count)
{
    struct stat info;

    if (lstat(path, &info) < 0 || !S_ISSOCK(info.st_mode))
        return;
    if (*count == VM_MAX_SOCKETS ||
        !string_copy(self.requests.setup.sockets[(*count)++], VM_PATH_SIZE, path))
        die("--tier vm: cannot forward the socket %s: the limits are %d sockets, with paths of %d "
            "bytes",
            path, VM_MAX_SOCKETS, VM_PATH_SIZE - 1);
}

/* A socket is of no use through the file server, so the link carries those that the plan names. */
static void describe_box(const struct plan *plan)
{
    autodir DIR *own = file_open_folder(AT_FDCWD, PLAN_RUN_DIR);
    struct rlimit files;
    struct statvfs room;
    size_t count = 0;

    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE)
            offer_socket(mount->target, &count);
    for (struct dirent *entry; own && (entry = file_next_entry(own));) {
        autofree char *path = path_join(PLAN_RUN_DIR, entry->d_name);
        offer_socket(path, &count);
    }
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || statvfs("/dev/shm", &room) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0 ||
        gethostname(self.requests.setup.hostname, sizeof(self.requests.setup.hostname) - 1) < 0)
        die_errno("--tier vm: cannot describe the box to the guest");
    self.requests.setup.open_files = files.rlim_max;
    self.requests.setup.shm_bytes = (uint64_t)room.f_blocks * room.f_frsize;
    self.requests.setup.has_ipv6 = access("/proc/net/if_inet6", F_OK) == 0;
}

/* Returns one end, and stores the other. */
static int make_pair(int *ours)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        die_errno("--tier vm: cannot make a socket");
    *ours = ends[0];
    return ends[1];
}

static int listen_to(struct speaker *speaker)
{
    int theirs = make_pair(&speaker->watch.fd);

    speaker->watch.ready = on_voice;
    if (!loop_watch(&speaker->watch, EPOLLIN))
        die_errno("--tier vm: cannot watch a socket");
    return theirs;
}

/* Returns the link's stream. */
static int start_programs(void)
{
    int stream;
    autoclose int listener = service_listen(FILES_SOCKET, 0);
    autoclose int files = listener < 0 ? -1 : service_connect(FILES_SOCKET, 0);

    if (files < 0 || unlink(FILES_SOCKET) < 0)
        die_errno("--tier vm: cannot make the file server's socket");
    autoclose int link = make_pair(&stream);
    autoclose int console = listen_to(&self.console);
    autoclose int qemu_errors = listen_to(&self.qemu_voice);
    autoclose int file_errors = listen_to(&self.file_server_voice);

    self.file_server = programs_start_file_server(self.machine, listener, file_errors);
    self.qemu = programs_start_qemu(self.machine, files, link, console, qemu_errors);
    return stream;
}

void monitor_main(const struct vm_machine *machine, int service, int failures)
{
    static const struct link_events events = {requests_opened, requests_noted, on_link_failed};

    self.machine = machine;
    self.failures = failures;
    self.service = (struct watch){.fd = service, .ready = on_client};
    self.tick.fire = on_tick;
    self.requests.alive = on_alive;
    report_divert(NULL, fail);
    setsid();
    process_close_others(
        (int[]){service, failures, machine->qemu_users, machine->file_server_users}, 4);
    loop_init();
    describe_box(machine->plan);
    self.requests.listeners =
        file_open_exact(AT_FDCWD, VM_LISTENERS, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (self.requests.listeners < 0)
        die_errno("--tier vm: cannot make " VM_LISTENERS);

    int stream = start_programs();
    close(machine->qemu_users);
    close(machine->file_server_users);
    filter_apply(&filter_strict);
    requests_start(&self.requests);
    link_start(stream, true, &events);
    loop_after(&self.tick, TICK_MS);
    for (;;)
        loop_turn();
}
