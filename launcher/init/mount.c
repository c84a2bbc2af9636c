/* SPDX-License-Identifier: MIT */
#include "init/mount.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

bool mount_look(int fd, struct mount_place *place)
{
    struct statx info;

    if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MODE,
                &info) < 0)
        return false;
    *place = (struct mount_place){info.stx_mode, info.stx_attributes & STATX_ATTR_MOUNT_ROOT};
    return true;
}

int mount_clone(int dir, const char *path)
{
    return (int)syscall(SYS_open_tree, dir, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
                            AT_SYMLINK_NOFOLLOW);
}

int mount_clone_alone(int dir)
{
    return (int)syscall(SYS_open_tree, dir, "",
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
}

bool mount_detach(int dir, const char *name)
{
    /* MNT_DETACH and UMOUNT_NOFOLLOW, whose header clashes with the kernel's. */
    enum {
        DETACH = 2,
        NO_FOLLOW = 8
    };

    return fchdir(dir) == 0 && syscall(SYS_umount2, name, DETACH | NO_FOLLOW) == 0;
}

int mount_new(const char *type, const char *const *options, unsigned attributes)
{
    autoclose int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

    /* Tools that parse mountinfo expect a source. */
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
        return -1;
    for (; *options; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

static bool set_attributes(int mount, struct mount_attr attributes, bool deep)
{
    return syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | (deep ? AT_RECURSIVE : 0),
                   &attributes, sizeof(attributes)) == 0;
}

bool mount_restrict(int mount, unsigned attributes, bool deep)
{
    return set_attributes(
        mount, (struct mount_attr){.attr_set = attributes, .propagation = MS_PRIVATE}, deep);
}

bool mount_add(int mount, unsigned attributes)
{
    return set_attributes(mount, (struct mount_attr){.attr_set = attributes}, true);
}

bool mount_lift(int mount, unsigned attributes)
{
    return set_attributes(mount, (struct mount_attr){.attr_clr = attributes}, false);
}

bool mount_shift(int mount, int users)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)users};

    /* A file system beneath it may not support this. Unshifted, that one is merely less open. */
    return set_attributes(mount, attributes, true) || set_attributes(mount, attributes, false);
}

bool mount_attach(int mount, int target)
{
    return syscall(SYS_move_mount, mount, "", target, "",
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}
