/* SPDX-License-Identifier: MIT */
/*
 * agentjail-bpfd loads the connect hook for a launcher, and cleans up after it. It is either the
 * system's helper, which serves every user, or a privileged launcher's own child.
 */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/process.h"
#include "base/report.h"
#include "base/text.h"
#include "bpf/loader/server.h"
#include "bpf/loader/session.h"
#include "bpf/protocol.h"
#include "config.h"
#include "proto/gateway_proto.h"

static const char usage[] = "usage: agentjail-bpfd [--help | --version]\n"
                            "Gives ordinary users' boxes the eBPF connect hook. Run it as root.\n"
                            "It listens at " PROTOCOL_SOCKET "; see agentjail-bpfd(8).\n";

/* False if what is left cannot load the hook. */
static bool limit_privileges(void)
{
    struct capabilities held;

    if (!capability_get(&held))
        die_errno("cannot read agentjail-bpfd's capabilities");
    /* Older container runtimes grant only CAP_SYS_ADMIN, which includes CAP_BPF. */
    uint64_t needed = CAPABILITY(held.permitted & CAPABILITY(CAP_BPF) ? CAP_BPF : CAP_SYS_ADMIN) |
                      CAPABILITY(CAP_NET_ADMIN);
    /*
     * Recent kernels ask for CAP_PERFMON before a program may read the name of a process.
     * CAP_DAC_OVERRIDE is for a launcher whose cgroup belongs to its user.
     */
    uint64_t kept =
        held.permitted & (needed | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_DAC_OVERRIDE));
    if (!capability_set((struct capabilities){kept, kept, 0}) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        die_errno("cannot limit agentjail-bpfd's capabilities");
    return (kept & needed) == needed;
}

int main(int argc, char **argv)
{
    const char *option = argc == 2 ? argv[1] : NULL;
    bool able = limit_privileges();

    umask(077);
    if (chdir("/") < 0)
        die_errno("cannot change to /");
    if (string_equal(option, PROTOCOL_PRIVATE))
        return session_serve(HELPER_FD) ? 0 : EXIT_FAILED;
    if (string_equal(option, "--help"))
        return fputs(usage, stdout) < 0;
    if (string_equal(option, "--version"))
        return puts("agentjail-bpfd " VERSION) < 0;
    if (argc > 1)
        die_with_fix(error_of("agentjail-bpfd takes no argument such as \"%s\"", argv[1]),
                     "see --help");
    if (!able)
        die_with_fix(error_of("agentjail-bpfd needs CAP_BPF and CAP_NET_ADMIN"),
                     "start it as root");
    server_run();
    return 0;
}
