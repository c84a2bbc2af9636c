/* SPDX-License-Identifier: MIT */
/* Faults that only a machine's sysctls show, played in a private /proc/sys. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "host/diagnose.h"

static bool fake_sysctl(const char *name, const char *value)
{
    autofree char *users = xasprintf("0 %u 1", getuid());
    autofree char *groups = xasprintf("0 %u 1", getgid());

    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
        !file_write_string(AT_FDCWD, "/proc/self/setgroups", "deny") ||
        !file_write_string(AT_FDCWD, "/proc/self/uid_map", users) ||
        !file_write_string(AT_FDCWD, "/proc/self/gid_map", groups) ||
        mount("none", "/proc/sys/kernel", "tmpfs", 0, NULL) < 0 || chdir("/proc/sys/kernel") < 0)
        return false;
    autoclose int file = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file >= 0 && file_write_all(file, value, strlen(value));
}

static bool says(const char *sysctl, const char *value, enum diagnose_step step, const char *part)
{
    autotext struct text said = {0};
    int ends[2];

    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        if (dup2(ends[1], STDERR_FILENO) < 0 || !fake_sysctl(sysctl, value))
            _exit(1);
        errno = EPERM;
        diagnose_die(step, "start");
    }
    close(ends[1]);
    cr_assert(file_read_fd(ends[0], 4096, &said));
    close(ends[0]);
    if (process_wait(child) == 1)
        cr_skip_test("needs user namespaces");
    return strstr(text_string(&said), part);
}

Test(diagnose, names_the_apparmor_restriction)
{
    const char *name = "apparmor_restrict_unprivileged_userns";

    cr_expect(says(name, "1\n", DIAGNOSE_PRIVILEGE, "sudo apparmor_parser -r"));
    cr_expect(says(name, "1\n", DIAGNOSE_MOUNT, "{ userns, }"));
    cr_expect_not(says(name, "0\n", DIAGNOSE_PRIVILEGE, "apparmor_parser"));
}

Test(diagnose, names_the_switch_for_ordinary_users)
{
    const char *name = "unprivileged_userns_clone";

    cr_expect(says(name, "0\n", DIAGNOSE_NAMESPACES, "-w kernel.unprivileged_userns_clone=1"));
    cr_expect_not(says(name, "1\n", DIAGNOSE_NAMESPACES, name));
}
