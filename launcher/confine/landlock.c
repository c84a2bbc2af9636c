/* SPDX-License-Identifier: MIT */
#include "confine/landlock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/report.h"

enum {
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attributes {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t fd;
};

/* The kernel is asked once, before init is forked, so that the log and the box cannot disagree. */
int landlock_abi(void)
{
    static int known = -1;

    if (known < 0)
        known = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
    /* It is not built in, not turned on, or not let through by a container's filter. */
    if (known < 0 && errno != ENOSYS && errno != EOPNOTSUPP && errno != EPERM)
        die_errno("cannot ask the kernel about Landlock");
    return known = known < 0 ? 0 : known;
}

uint64_t landlock_all_file_rights(void)
{
    int abi = landlock_abi();

    return (LANDLOCK_REFER - 1) | (abi >= 2 ? LANDLOCK_REFER : 0) |
           (abi >= 3 ? LANDLOCK_TRUNCATE : 0) | (abi >= 5 ? LANDLOCK_IOCTL_DEVICE : 0) |
           (abi >= 9 ? LANDLOCK_CONNECT_UNIX : 0);
}

struct landlock landlock_create(uint64_t handled, uint64_t scopes)
{
    struct ruleset_attributes wanted = {.files = handled, .scopes = scopes};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof(wanted), 0);

    if (ruleset < 0)
        die_errno("cannot create a Landlock ruleset");
    return (struct landlock){ruleset, handled};
}

bool landlock_grant(const struct landlock *rules, int fd, uint64_t rights)
{
    struct path_rule rule = {rights & rules->handled, fd};

    return syscall(SYS_landlock_add_rule, rules->ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
}

void landlock_enforce(struct landlock *rules)
{
    if (syscall(SYS_landlock_restrict_self, rules->ruleset, 0) < 0)
        die_errno("cannot enforce the Landlock rules");
    release_fd(&rules->ruleset);
}
