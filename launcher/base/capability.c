/* SPDX-License-Identifier: MIT */
#include "base/capability.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool capability_get(struct capabilities *held)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    bool done = syscall(SYS_capget, &header, halves) == 0;

    *held = (struct capabilities){(uint64_t)halves[1].effective << 32 | halves[0].effective,
                                  (uint64_t)halves[1].permitted << 32 | halves[0].permitted,
                                  (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable};
    return done;
}

bool capability_set(struct capabilities wanted)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {
        {(uint32_t)wanted.effective, (uint32_t)wanted.permitted, (uint32_t)wanted.inheritable},
        {wanted.effective >> 32, wanted.permitted >> 32, wanted.inheritable >> 32},
    };

    return syscall(SYS_capset, &header, halves) == 0;
}

bool capability_drop_bounds(void)
{
    long next = 0;

    while (prctl(PR_CAPBSET_DROP, next, 0L, 0L, 0L) == 0)
        next++;
    /* The kernel knows no capability from this one on. */
    return errno == EINVAL && next > CAP_SETFCAP;
}
