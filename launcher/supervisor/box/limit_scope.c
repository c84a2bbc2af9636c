/* SPDX-License-Identifier: MIT */
/* busctl comes with systemd, and spares every other run the loading of a D-Bus library. */
#include "supervisor/box/limit_scope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/child.h"
#include "base/ids.h"
#include "base/path.h"
#include "host/cgroup.h"
#include "host/host.h"

#define PREFIX "agentjail-limits-"

enum {
    MAX_COMPLAINT = 1 << 16,
    MOVE_PAUSE_US = 1000,
    MOVE_TRIES = 25000,
};

bool limit_scope_is_unit(const char *path)
{
    return string_ends_with(path, ".scope") || string_ends_with(path, ".service");
}

bool limit_scope_is_ours(const char *path)
{
    return string_after(path_name(path), PREFIX) && limit_scope_is_unit(path);
}

/* PATH is not searched, since it may lead into a workspace. */
static const char *find_busctl(void)
{
    static const char *const places[] = {"/usr/bin/busctl", "/bin/busctl",
                                         "/run/current-system/sw/bin/busctl"};

    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (access(places[i], X_OK) == 0 && host_trusts(places[i], HOST_TRUSTED, NULL))
            return places[i];
    return NULL;
}

/* A bus beyond the caller's pid namespace would take its pid for that of another process. */
static bool is_within_reach(const char *bus)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ucred peer;

    return string_copy(address.sun_path, sizeof(address.sun_path), bus) &&
           connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.pid > 0;
}

static bool request(const char *program, const char *bus, const char *unit, struct error *error)
{
    autotext struct text complaint = {0};
    autofree char *address = xasprintf("--address=unix:path=%s", bus);
    autofree char *pid = xasprintf("%d", getpid());
    /* clang-format off */
    const char *argv[] = {
        "busctl", address, "--quiet", "call", "org.freedesktop.systemd1",
        "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
        "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail",
        "4",
        "Description", "s", "agentjail, with limits",
        "PIDs", "au", "1", pid,
        "Delegate", "b", "true",
        "CollectMode", "s", "inactive-or-failed",
        "0", NULL,
    };
    /* clang-format on */
    struct child busctl = {.path = program,
                           .argv = argv,
                           .output = &complaint,
                           .errors = &complaint,
                           .limit = MAX_COMPLAINT};
    int status = child_run(&busctl, error);

    if (status < 0)
        return error_set_because(error, error, "cannot ask systemd for a scope with busctl");
    return status == 0 || error_set(error, "systemd made no scope: %s",
                                    complaint.data ? string_trim(complaint.data) : "");
}

static bool await_move(const char *unit, struct error *error)
{
    for (int tries = 0; tries < MOVE_TRIES; tries++) {
        autofree char *path = cgroup_path_of(getpid());

        if (path && string_ends_with(path, unit))
            return true;
        usleep(MOVE_PAUSE_US);
    }
    return error_set(error, "systemd did not move agentjail into %s", unit);
}

bool limit_scope_enter(struct error *error)
{
    uid_t user = geteuid();
    autofree char *bus =
        user ? xasprintf("/run/user/%u/bus", user) : xstrdup("/run/dbus/system_bus_socket");
    const char *program = find_busctl();
    uint64_t unique;

    if (!program || !is_within_reach(bus))
        return error_set(error, "there is no systemd at %s to ask for one", bus);
    random_fill(&unique, sizeof(unique));
    autofree char *unit = xasprintf(PREFIX "%" PRIx64 ".scope", unique);
    return request(program, bus, unit, error) && await_move(unit, error);
}
