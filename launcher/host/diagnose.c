/* SPDX-License-Identifier: MIT */
#include "host/diagnose.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "host/container.h"
#include "host/host.h"
#include "host/install.h"

/* Each blame_ function returns whether it knows the cause, and then has put it in `found`. */
static struct error found;
#define BLAME(cause, ...) (!error_set_with_fix(&found, cause, __VA_ARGS__))

enum {
    OLDEST_MAJOR = 5,
    OLDEST_MINOR = 15,
};

static bool sysctl_is(const char *name, const char *value)
{
    autofree char *path = xasprintf("/proc/sys/%s", name);
    autotext struct text contents = {0};

    *strchr(path, '.') = '/';
    return host_read(path, HOST_ANY, 64, &contents) && contents.data &&
           string_equal(string_trim(contents.data), value);
}

static bool blame_sysctl(const char *cause, const char *name, const char *value)
{
    return BLAME(error_of("%s (%s)", cause, name),
                 "sudo sysctl -w %s=%s\n"
                 "and put that setting in /etc/sysctl.d/60-agentjail.conf to keep it",
                 name, value);
}

/* Inside a new user namespace, /proc/sys/user no longer shows the host's limits. */
static bool blame_limit(const char *kind)
{
    autofree char *name = xasprintf("user.max_%s_namespaces", kind);
    autofree char *cause = xasprintf("%s namespaces are turned off, or used up", kind);

    return blame_sysctl(cause, name, "65536");
}

static bool blame_limits(void)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "ipc", "uts"};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        autofree char *name = xasprintf("user.max_%s_namespaces", kinds[i]);
        autofree char *cause = xasprintf("%s namespaces are turned off", kinds[i]);
        if (sysctl_is(name, "0"))
            return blame_sysctl(cause, name, "16384");
    }
    return BLAME(error_of("a limit on namespaces is used up, here or in an enclosing container"),
                 "end other sandboxes, or raise the lowest of `sysctl user`, such as\n"
                 "sudo sysctl -w user.max_user_namespaces=65536");
}

static bool blame_old_kernel(void)
{
    struct utsname system;
    char *rest;

    if (uname(&system) < 0)
        return false;
    long major = strtol(system.release, &rest, 10);
    long minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    if (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
        return false;
    return BLAME(error_of("Linux %s is too old", system.release), "boot Linux %d.%d or later",
                 OLDEST_MAJOR, OLDEST_MINOR);
}

static bool blame_apparmor(void)
{
    autotext struct text word = {0};

    if (container_has_default_apparmor())
        return !container_blame(&found, error_of("the container's AppArmor profile forbids it"),
                                false);
    if (!sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1"))
        return false;
    autofree char *profile =
        xasprintf("abi <abi/4.0>, profile agentjail \"%s\" flags=(unconfined) { userns, }",
                  install_executable());
    text_add_shell(&word, profile);
    return BLAME(error_of("AppArmor restricts user namespaces here "
                          "(kernel.apparmor_restrict_unprivileged_userns)"),
                 "echo %s |\n"
                 "sudo tee /etc/apparmor.d/agentjail &&\n"
                 "sudo apparmor_parser -r /etc/apparmor.d/agentjail",
                 word.data);
}

static bool blame_seccomp(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;
    if (container_is_box())
        return BLAME(error_of("this is already a box, whose seccomp filter forbids it"),
                     "start the outer box with --seccomp nested");
    return !container_blame(
        &found, error_of("a seccomp filter forbids it, as a container's does by default"), true);
}

static bool blame_masked_proc(void)
{
    return container_masks_proc() &&
           !container_blame(&found, error_of("parts of /proc are masked, as in a container"),
                            false);
}

static bool blame_namespaces(int cause)
{
    if (cause == ENOSPC || cause == EUSERS)
        return blame_limits();
    if (cause == EAGAIN)
        return BLAME(error_of("the limit on processes is reached"),
                     "end some, or raise `ulimit -u`");
    if (cause == EINVAL && access("/proc/self/ns/user", F_OK) < 0)
        return BLAME(error_of("this kernel has no user namespaces"),
                     "boot one built with CONFIG_USER_NS=y (on Windows, use WSL 2)");
    if (cause == EPERM && sysctl_is("kernel.unprivileged_userns_clone", "0"))
        return blame_sysctl("user namespaces are turned off for ordinary users",
                            "kernel.unprivileged_userns_clone", "1");
    if (cause == EPERM && sysctl_is("kernel.userns_restrict", "1"))
        return blame_sysctl("user namespaces are turned off for ordinary users",
                            "kernel.userns_restrict", "0");
    return false;
}

/* The surest signs come first. */
static bool blame(enum diagnose_step step, int cause)
{
    bool refused = cause == EPERM || cause == EACCES;
    bool known = false;

    if (step == DIAGNOSE_NAMESPACES)
        known = blame_namespaces(cause);
    if ((step == DIAGNOSE_NETWORK || step == DIAGNOSE_CGROUP) && cause == ENOSPC)
        known = blame_limit(step == DIAGNOSE_NETWORK ? "net" : "cgroup");
    if (!known && step == DIAGNOSE_PROC && refused)
        known = blame_masked_proc();
    if (!known && (cause == ENOSYS || cause == EINVAL || cause == E2BIG))
        known = blame_old_kernel();
    /* AppArmor lets the namespace be made, and then withholds its capabilities. */
    if (!known && refused && (step != DIAGNOSE_NAMESPACES || cause == EACCES))
        known = blame_apparmor();
    if (!known && (refused || cause == ENOSYS))
        known = blame_seccomp();
    if (!known && step == DIAGNOSE_NAMESPACES && cause == EPERM)
        known = BLAME(error_of("the kernel refuses it, as it does in a chroot"),
                      "run outside the chroot, or enter it with pivot_root");
    return known;
}

void diagnose_die(enum diagnose_step step, const char *what)
{
    int cause = errno;

    if (!blame(step, cause))
        error_set(&found, "%s", strerror(cause));
    die_because(&found, "cannot %s", what);
}
