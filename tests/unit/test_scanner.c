/* SPDX-License-Identifier: MIT */
/* The scanner can only read, and one that crashes, stalls or floods cannot hold up its caller. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "confine/landlock.h"
#include "host/scan.h"
#include "proto/audit_proto.h"
#include "scanner/confine.h"
#include "tests/unit/seeded.h"

enum {
    LONG_MS = 60000,
    PLENTY = 1 << 20,
};

static char scratch[] = "/tmp/agentjail-scanner-XXXXXX";

static void enter_scratch(void)
{
    loop_init();
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    cr_assert(mkdir("d", 0700) == 0 && mkdir("d/d", 0700) == 0 && mkdir(".git", 0700) == 0);
    cr_assert(mknod("f", S_IFREG | 0600, 0) == 0 && mknod("d/f", S_IFREG | 0600, 0) == 0);
    cr_assert(symlink("d", "l") == 0 && symlink("f", "d/l") == 0 && symlink("x", "b") == 0);
}

static void remove_scratch(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

TestSuite(scanner, .init = enter_scratch, .fini = remove_scratch);

/* Each act returns whether it worked. */
#define ACT(name, expression) \
    static bool name(void) \
    { \
        return expression; \
    }
ACT(read_file, open("f", O_RDONLY) >= 0)
ACT(read_device, open("/dev/null", O_RDONLY) >= 0)
ACT(read_proc, open("/proc/version", O_RDONLY) >= 0)
ACT(write_file, open("f", O_WRONLY) >= 0)
ACT(truncate_file, open("f", O_RDONLY | O_TRUNC) >= 0)
ACT(create_file, open("new", O_RDONLY | O_CREAT, 0600) >= 0)
ACT(change_mode, chmod("f", 0644) == 0)
ACT(remove_file, unlink("d/f") == 0)
ACT(make_socket, socket(AF_UNIX, SOCK_STREAM, 0) >= 0)
ACT(connect_nothing, connect(-1, &(struct sockaddr){0}, 0) < 0 && errno == EBADF)
ACT(send_signal, kill(getpid(), 0) == 0)
ACT(make_process, fork() >= 0)
ACT(run_program, execl("/bin/true", "true", NULL) == 0)

static int status_of(bool (*act)(void), bool confined)
{
    pid_t child = fork();

    if (child == 0) {
        if (confined) {
            confine_scanner(false);
            confine_reading_to_files();
        }
        _exit(!act());
    }
    return process_wait(child);
}

Test(scanner, anything_but_reading_kills_it)
{
    bool (*const acts[])(void) = {write_file,   truncate_file, create_file,     change_mode,
                                  remove_file,  make_socket,   connect_nothing, send_signal,
                                  make_process, run_program};

    cr_assert_eq(status_of(read_file, true), 0);
    for (size_t i = 0; i < ARRAY_LEN(acts); i++) {
        cr_expect_eq(status_of(acts[i], true), 128 + SIGSYS, "act %zu", i);
        cr_expect_eq(status_of(acts[i], false), 0, "act %zu", i);
    }
}

Test(scanner, it_cannot_read_devices_or_proc)
{
    if (landlock_abi() == 0)
        cr_skip_test("the kernel has no Landlock");
    cr_expect(status_of(read_device, false) == 0 && status_of(read_device, true) == 1);
    cr_expect(status_of(read_proc, false) == 0 && status_of(read_proc, true) == 1);
}

/* The inode that was opened, or minus the errno. */
static long outcome(int opened)
{
    autoclose int fd = opened;
    struct stat info;

    return fd < 0 || fstat(fd, &info) < 0 ? -errno : (long)info.st_ino;
}

Test(scanner, its_opener_agrees_with_openat2)
{
    static const char *const pieces[] = {"d/", "d//", "./", "d/../", "l/", "f/", "x/", "b/"};
    static const char *const ends[] = {"d", "f", "l", "b", "x", ".", ""};
    static const int flags[] = {
        O_RDONLY,
        O_RDONLY | O_DIRECTORY,
        O_RDONLY | O_NOFOLLOW,
        O_PATH,
        O_PATH | O_NOFOLLOW,
        O_PATH | O_DIRECTORY,
        O_RDONLY | O_DIRECTORY | O_NOFOLLOW,
    };
    unsigned opened = 0;

    for (int round = 0; round < 5000; round++) {
        autofree char *folders = seeded_join(pieces, ARRAY_LEN(pieces), 2);
        bool absolute = seeded_below(2);
        autofree char *path = xasprintf("%s%s%s%s", absolute ? scratch : "", absolute ? "/" : "",
                                        folders, PICK(ends));
        int wanted = PICK(flags);
        long theirs = outcome(file_open_exact(AT_FDCWD, path, wanted, 0));
        long ours = outcome(confine_open_exact(AT_FDCWD, path, wanted, 0));

        cr_assert_eq(ours, theirs, "%s with %#o: %ld, not %ld", path, wanted, ours, theirs);
        opened += ours > 0;
    }
    cr_assert_gt(opened, 500);
}

static bool survey(struct scan *scan, struct scan_job job)
{
    autotext struct text request = {0};
    autofree char *home = xasprintf("HOME=%s", scratch);

    scope_add(&request, SCOPE_VARIABLE, home);
    scope_add(&request, SCOPE_WORKSPACE, scratch);
    scope_add(&request, SCOPE_PROJECT, scratch);
    job.type = SCANNER_SURVEY;
    job.request = &request;
    return scan_run(scan, &job);
}

static bool at_once(uint64_t began)
{
    (void)began;
    return true;
}

Test(scanner, a_job_that_fails_says_why_and_the_next_gets_a_new_process)
{
    static const struct {
        int signal;
        struct scan_job job;
        const char *why;
    } cases[] = {
        {SIGKILL, {.limit_ms = LONG_MS}, "the scanner ended unexpectedly"},
        {SIGSTOP, {.limit_ms = 50}, "it took too long"},
        {SIGSTOP, {.limit_ms = LONG_MS, .is_interrupted = at_once}, "it was interrupted"},
    };
    autoscan struct scan scan = {.mode = SCANNER_EVERYWHERE};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert(survey(&scan, (struct scan_job){.limit_ms = LONG_MS, .limit_bytes = PLENTY}),
                  "%s", scan.error.what);
        cr_assert(scan.process > 0 && kill(scan.process, cases[i].signal) == 0);
        cr_assert_not(survey(&scan, cases[i].job));
        cr_expect_str_eq(scan.error.what, cases[i].why);
    }
}

Test(scanner, a_reply_is_cut_off_at_its_limit_and_what_arrived_is_kept)
{
    autoscan struct scan scan = {.mode = SCANNER_EVERYWHERE};
    autotext struct text config = {0};
    struct git_path found;

    for (int i = 0; i < 2000; i++)
        text_printf(&config, "[alias]a=!./script%d\n", i);
    cr_assert(file_replace(AT_FDCWD, ".git/config", &config, 0600));
    cr_assert(survey(&scan, (struct scan_job){.limit_ms = LONG_MS, .limit_bytes = PLENTY}));
    cr_assert_not(survey(&scan, (struct scan_job){.limit_ms = LONG_MS, .limit_bytes = 1000}));
    cr_expect_str_eq(scan.error.what, "the scanner found too much");
    struct reader reply = scan_reply(&scan);
    cr_expect(record_take(&reply, &git_path_record, &found));
}

Test(scanner, a_writable_file_that_landlock_closes_is_not_taken_for_absent)
{
    autoscan struct scan scan = {.mode = SCANNER_EVERYWHERE};
    autotext struct text request = {0};

    if (landlock_abi() == 0)
        cr_skip_test("the kernel has no Landlock");
    scope_add(&request, SCOPE_WORKSPACE, scratch);
    scope_add(&request, SCOPE_VARIABLE, "HOME=/nonexistent");
    scope_add(&request, SCOPE_VARIABLE, "GIT_CONFIG_GLOBAL=/dev/null");
    struct scan_job job = {
        .type = SCANNER_SURVEY, .request = &request, .limit_ms = LONG_MS, .limit_bytes = PLENTY};
    cr_assert(scan_run(&scan, &job));
    scope_add(&request, SCOPE_WRITABLE, "/dev/null");
    cr_assert_not(scan_run(&scan, &job));
    cr_expect_str_eq(scan.error.what, "the scanner is not allowed to read /dev/null");
}
