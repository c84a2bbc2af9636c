/* SPDX-License-Identifier: MIT */
#include "confine/user_map.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

struct user_ids user_map_own_ids(void)
{
    return (struct user_ids){geteuid(), getegid()};
}

bool user_map_write(struct user_ids inside, struct user_ids outside)
{
    autofree char *users = xasprintf("%u %u 1", inside.uid, outside.uid);
    autofree char *groups = xasprintf("%u %u 1", inside.gid, outside.gid);

    /* gVisor has no such file. Linux maps no group before it is written. */
    return file_write_string(AT_FDCWD, "/proc/self/uid_map", users) &&
           (file_write_string(AT_FDCWD, "/proc/self/setgroups", "deny") || errno == ENOENT) &&
           file_write_string(AT_FDCWD, "/proc/self/gid_map", groups);
}
