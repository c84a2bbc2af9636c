/* SPDX-License-Identifier: MIT */
#include "host/container.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/host.h"
#include "host/install.h"

static bool file_holds_any(const char *path, const char *const *parts)
{
    autotext struct text contents = {0};

    for (bool is_read = host_read(path, HOST_ANY, 1 << 22, &contents); is_read && *parts; parts++)
        if (strstr(text_string(&contents), *parts))
            return true;
    return false;
}

bool container_has_default_apparmor(void)
{
    return file_holds_any("/proc/self/attr/current",
                          (const char *[]){"docker-default", "containers-default",
                                           "cri-containerd.apparmor.d", "crio-default", NULL});
}

bool container_masks_proc(void)
{
    return file_holds_any("/proc/self/mountinfo",
                          (const char *[]){" /proc/sys ", " /proc/kcore ", " /proc/keys ",
                                           " /proc/acpi ", " /proc/irq ", " /proc/meminfo ", NULL});
}

bool container_is_box(void)
{
    return access("/run/agentjail/README", F_OK) == 0;
}

bool container_is_podman(void)
{
    return access("/run/.containerenv", F_OK) == 0;
}

static bool is_pod(void)
{
    return getenv("KUBERNETES_SERVICE_HOST");
}

/* The kernel looks the path up before it asks for a capability, and a filter comes before both. */
static bool filter_forbids_chroot(void)
{
    return chroot("") < 0 && (errno == EPERM || errno == ENOSYS);
}

bool container_permits_helpers(struct error *error)
{
    return !filter_forbids_chroot() || container_is_box() ||
           container_blame(error,
                           error_of("a seccomp filter forbids chroot, with which the gateway "
                                    "confines itself"),
                           true);
}

const char *container_unmask_advice(void)
{
    if (is_pod())
        return "set procMount: Unmasked and hostUsers: false";
    return container_is_podman() ? "start the container with --security-opt unmask='/proc/*'"
                                 : "start the container with --security-opt systempaths=unconfined";
}

static void add_profiles(struct text *fix, bool seccomp, bool apparmor)
{
    text_printf(fix, "copy %s/containers to the container's host, ", install_data());
    if (apparmor)
        text_add(fix, "run\nsudo apparmor_parser -r containers/apparmor\nthere, ");
    text_add(fix, is_pod() ? "and add to securityContext:" : "and start the container with");
    if (seccomp)
        text_add(fix, is_pod()
                          ? "\nseccompProfile: {type: Localhost, localhostProfile: "
                            "agentjail.json}\n"
                            "(that is seccomp.json, as /var/lib/kubelet/seccomp/agentjail.json)"
                          : "\n--security-opt seccomp=containers/seccomp.json");
    if (apparmor)
        text_add(fix, is_pod() ? "\nappArmorProfile: {type: Localhost, localhostProfile: "
                                 "agentjail-container}"
                               : "\n--security-opt apparmor=agentjail-container");
}

bool container_blame(struct error *error, struct error what, bool by_seccomp)
{
    bool seccomp = by_seccomp || filter_forbids_chroot();
    bool apparmor = container_has_default_apparmor();
    autotext struct text fix = {0};

    if (seccomp || apparmor)
        add_profiles(&fix, seccomp, apparmor);
    if (container_masks_proc())
        text_printf(&fix, "%srun agentjail with --proc host, which is weaker,\nor %s",
                    fix.length ? "\nthen " : "", container_unmask_advice());
    else if (seccomp && !apparmor)
        text_add(&fix, "\n(in a systemd unit, drop RestrictNamespaces= and SystemCallFilter=)");
    *error = what;
    string_copy(error->fix, sizeof(error->fix), text_string(&fix));
    return false;
}
