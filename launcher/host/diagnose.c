#include "host/diagnose.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "host/install.h"
#include "base/report.h"
#include "host/host.h"

#define FIX "\n  fix: "
#define MORE "\n       "

enum {
    OLDEST_MAJOR = 5,
    OLDEST_MINOR = 15,
};

static bool file_holds(const char *path, const char *part)
{
    autotext struct text contents = {0};

    return host_read(path, HOST_ANY, 1 << 22, &contents) && strstr(text_string(&contents), part);
}

static bool sysctl_is(const char *name, const char *value)
{
    autofree char *path = xasprintf("/proc/sys/%s", name);
    autotext struct text contents = {0};

    *strchr(path, '.') = '/';
    return host_read(path, HOST_ANY, 64, &contents) && contents.data &&
           string_equal(string_trim(contents.data), value);
}

static char *blame_sysctl(const char *cause, const char *name, const char *value)
{
    return xasprintf("%s (%s)" FIX "sudo sysctl -w %s=%s" MORE
                     "and put that setting in /etc/sysctl.d/60-agentjail.conf to keep it",
                     cause, name, name, value);
}

/* Inside a new user namespace, /proc/sys/user no longer shows the host's limits. */
static char *blame_limit(const char *kind)
{
    autofree char *name = xasprintf("user.max_%s_namespaces", kind);
    autofree char *cause = xasprintf("%s namespaces are turned off, or used up", kind);

    return blame_sysctl(cause, name, "65536");
}

static char *blame_limits(void)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "ipc", "uts"};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        autofree char *name = xasprintf("user.max_%s_namespaces", kinds[i]);
        autofree char *cause = xasprintf("%s namespaces are turned off", kinds[i]);
        if (sysctl_is(name, "0"))
            return blame_sysctl(cause, name, "16384");
    }
    return xstrdup("a limit on namespaces is used up, here or in an enclosing container" FIX
                   "end other sandboxes, or raise the lowest of `sysctl user`, such as" MORE
                   "sudo sysctl -w user.max_user_namespaces=65536");
}

static char *blame_old_kernel(void)
{
    struct utsname system;
    char *rest;

    if (uname(&system) < 0)
        return NULL;
    long major = strtol(system.release, &rest, 10);
    long minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    if (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
        return NULL;
    return xasprintf("Linux %s is too old" FIX "boot Linux %d.%d or later", system.release,
                     OLDEST_MAJOR, OLDEST_MINOR);
}

static char *blame_apparmor(void)
{
    autotext struct text word = {0};

    if (file_holds("/proc/self/attr/current", "docker-default") ||
        file_holds("/proc/self/attr/current", "containers-default"))
        return xstrdup("the container's AppArmor profile forbids it" FIX
                       "start the container with --security-opt apparmor=unconfined");
    if (!sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1"))
        return NULL;
    autofree char *profile =
        xasprintf("abi <abi/4.0>, profile agentjail \"%s\" flags=(unconfined) { userns, }",
                  install_executable());
    text_add_shell(&word, profile);
    return xasprintf("AppArmor restricts user namespaces here "
                     "(kernel.apparmor_restrict_unprivileged_userns)" FIX "echo %s |" MORE
                     "sudo tee /etc/apparmor.d/agentjail &&" MORE
                     "sudo apparmor_parser -r /etc/apparmor.d/agentjail",
                     word.data);
}

static char *blame_seccomp(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return NULL;
    if (access("/run/agentjail/README", F_OK) == 0)
        return xstrdup("this is already a box, whose seccomp filter forbids it" FIX
                       "start the outer box with --seccomp nested");
    return xstrdup("a seccomp filter forbids it, as a container's does by default" FIX
                   "start the container with --security-opt seccomp=unconfined" MORE
                   "(in a systemd unit, drop RestrictNamespaces= and SystemCallFilter=)");
}

static char *blame_masked_proc(void)
{
    static const char *const masked[] = {" /proc/sys ",  " /proc/kcore ", " /proc/keys ",
                                         " /proc/acpi ", " /proc/irq ",   " /proc/meminfo "};

    for (size_t i = 0; i < ARRAY_LEN(masked); i++)
        if (file_holds("/proc/self/mountinfo", masked[i]))
            return xstrdup("parts of /proc are masked, as in a container" FIX
                           "start the container with --security-opt systempaths=unconfined" MORE
                           "(Podman: --security-opt unmask=ALL; Kubernetes: procMount: Unmasked)");
    return NULL;
}

static char *blame_namespaces(int cause)
{
    if (cause == ENOSPC || cause == EUSERS)
        return blame_limits();
    if (cause == EAGAIN)
        return xstrdup("the limit on processes is reached" FIX "end some, or raise `ulimit -u`");
    if (cause == EINVAL && access("/proc/self/ns/user", F_OK) < 0)
        return xstrdup("this kernel has no user namespaces" FIX
                       "boot one built with CONFIG_USER_NS=y (on Windows, use WSL 2)");
    if (cause == EPERM && sysctl_is("kernel.unprivileged_userns_clone", "0"))
        return blame_sysctl("user namespaces are turned off for ordinary users",
                            "kernel.unprivileged_userns_clone", "1");
    if (cause == EPERM && sysctl_is("kernel.userns_restrict", "1"))
        return blame_sysctl("user namespaces are turned off for ordinary users",
                            "kernel.userns_restrict", "0");
    return NULL;
}

/* The cause and its fix, the surest signs first; NULL if nothing known fits. */
static char *blame(enum diagnose_step step, int cause)
{
    bool refused = cause == EPERM || cause == EACCES;
    char *found = NULL;

    if (step == DIAGNOSE_NAMESPACES)
        found = blame_namespaces(cause);
    if ((step == DIAGNOSE_NETWORK || step == DIAGNOSE_CGROUP) && cause == ENOSPC)
        found = blame_limit(step == DIAGNOSE_NETWORK ? "net" : "cgroup");
    if (!found && step == DIAGNOSE_PROC && refused)
        found = blame_masked_proc();
    if (!found && (cause == ENOSYS || cause == EINVAL || cause == E2BIG))
        found = blame_old_kernel();
    /* AppArmor lets the namespace be made, and then withholds its capabilities. */
    if (!found && refused && (step != DIAGNOSE_NAMESPACES || cause == EACCES))
        found = blame_apparmor();
    if (!found && (refused || cause == ENOSYS))
        found = blame_seccomp();
    if (!found && step == DIAGNOSE_NAMESPACES && cause == EPERM)
        found = xstrdup("the kernel refuses it, as it does in a chroot" FIX
                        "run outside the chroot, or enter it with pivot_root");
    return found;
}

void diagnose_die(enum diagnose_step step, const char *what)
{
    int cause = errno;
    const char *found = blame(step, cause);

    die("cannot %s: %s", what, found ? found : strerror(cause));
}
