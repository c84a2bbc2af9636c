/*
 * Puts shields up. Every step is by descriptor, so a name that changes meanwhile misleads nothing.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "box/shield.h"

#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif
#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static bool is_up(const struct shield *shield, int fd, const struct statx *info)
{
    struct statvfs mount;

    if (!(info->stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return false;
    if (shield->kind == SHIELD_PIN)
        return true;
    if (fstatvfs(fd, &mount) < 0)
        return false;
    bool read_only = mount.f_flag & ST_RDONLY;
    if (shield->kind != SHIELD_HIDE)
        return read_only == (shield->kind == SHIELD_PROTECT);
    return read_only &&
           (info->stx_mode == S_IFDIR || (S_ISCHR(info->stx_mode) && (mount.f_flag & ST_NODEV)));
}

static enum shield_state look(const struct shield *shield, int root, int *fd, struct statx *info)
{
    *fd = file_open_exact(root, shield->path + 1, O_PATH | O_NOFOLLOW, 0);
    if (*fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? SHIELD_MISSING
                                                                     : SHIELD_UNKNOWN;
    if (statx(*fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MODE, info) < 0)
        return SHIELD_UNKNOWN;
    return is_up(shield, *fd, info) ? SHIELD_UP : SHIELD_DOWN;
}

enum shield_state shield_state(const struct shield *shield, int root)
{
    autoclose int fd = -1;
    struct statx info;

    return look(shield, root, &fd, &info);
}

static int copy_of(int fd, uint64_t set, uint64_t clear)
{
    struct mount_attr change = {.attr_set = set, .attr_clr = clear};
    autoclose int tree = (int)syscall(SYS_open_tree, fd, "",
                                      OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);

    if (tree >= 0 && (set || clear) &&
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | (set ? AT_RECURSIVE : 0), &change,
                sizeof(change)) < 0)
        return -1;
    return take_fd(&tree);
}

/* An empty folder that is open would tell git that its files were deleted. */
static int closed_folder(void)
{
    autoclose int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "0", 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* A device on a mount without devices cannot be opened, and no tool takes it for an empty file. */
static int closed_file(int root)
{
    autoclose int null = file_open_exact(root, "dev/null", O_PATH, 0);

    return null < 0 ? -1 : copy_of(null, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0);
}

static int cover_for(const struct shield *shield, int root, int fd, mode_t mode)
{
    if (shield->kind == SHIELD_HIDE)
        return S_ISDIR(mode) ? closed_folder() : closed_file(root);
    if (shield->kind != SHIELD_PROTECT)
        return copy_of(fd, 0, shield->kind == SHIELD_OPENING ? MOUNT_ATTR_RDONLY : 0);
    autoclose int blank =
        mode == S_IFSOCK ? file_open_exact(root, &SHIELD_BLANK[1], O_PATH, 0) : -1;
    return copy_of(blank >= 0 ? blank : fd, MOUNT_ATTR_RDONLY, 0);
}

static bool put_up(const struct shield *shield, int root)
{
    autoclose int fd = -1;
    struct statx info;
    enum shield_state state = look(shield, root, &fd, &info);

    /* What is closed to a process with every capability is closed to the box for good. */
    if (state != SHIELD_DOWN)
        return state != SHIELD_UNKNOWN || errno == EACCES;
    autoclose int cover = cover_for(shield, root, fd, info.stx_mode);
    if (cover >= 0 && syscall(SYS_move_mount, cover, "", fd, "",
                              MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0)
        return true;
    /* The host has replaced it just now, and the guard will hear of that. */
    return errno == ENOENT;
}

void shield_mount(const struct plan *plan)
{
    static const char *const verbs[] = {"pin", "unprotect", "protect", "hide"};
    autoclose int root = open("/", O_PATH | O_CLOEXEC);

    if (root < 0)
        die_errno("cannot open the box's root");
    vec_each (shield, &plan->shields->list) {
        if (!put_up(shield, root)) {
            autofree char *escaped = string_escaped(shield->path);
            die_errno("cannot %s %s", verbs[shield->kind], escaped);
        }
    }
}
