/* SPDX-License-Identifier: MIT */
#include "seccomp-profiles/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/report.h"
#include "base/text.h"

const struct sock_fprog *filter_named(const char *name)
{
    static const struct {
        const char *name;
        const struct sock_fprog *filter;
    } filters[] = {
        {"default", &filter_default}, {"strict", &filter_strict},       {"nested", &filter_nested},
        {"gateway", &filter_gateway}, {"inspector", &filter_inspector},
    };

    for (size_t i = 0; i < ARRAY_LEN(filters); i++)
        if (string_equal(name, filters[i].name))
            return filters[i].filter;
    return NULL;
}

void filter_apply(const struct sock_fprog *filter)
{
    /*
     * Before Linux 5.16 a filter also turns on speculation barriers. They slow a process down to
     * protect it from its own JIT code and its neighbours, and do nothing to protect the host from
     * it. SPEC_ALLOW gives the behaviour of later kernels.
     */
    unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW;

    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        die_errno("cannot set no_new_privs");
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter) != 0)
        die_errno("cannot load the seccomp filter");
}
