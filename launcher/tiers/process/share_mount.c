/* SPDX-License-Identifier: MIT */
/*
 * The box must never see a path without its protections. So the tree is put together in a private
 * copy of the box's mount namespace, and is attached to the real one in a single step. The box may
 * change its private folders meanwhile, so no symlink is followed and nothing is removed.
 */
#include "tiers/process/share_mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "init/mount.h"
#include "init/rootfs.h"
#include "plan/share_plan.h"

enum {
    SAFE = ATTRIBUTE_NO_SETUID | ATTRIBUTE_NO_DEVICES,
};

static int open_in_box(const char *path)
{
    return file_open_exact(AT_FDCWD, path, O_PATH, 0);
}

static void enter_copy_of_mounts(void)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0)
        die_errno("cannot make a mount namespace");
}

static void join_mounts(const struct tier_box *box)
{
    if (setns(box->mounts, CLONE_NEWNS) < 0)
        die_errno("cannot join the box's mount namespace");
}

/* Only the owner of a mount namespace may copy a mount from it. This ends in the box's. */
static int copy_source(const struct tier_box *box, const struct mount *view)
{
    bool is_shifted = rootfs_needs_supervisor(box->plan, view);
    int copy = is_shifted ? rootfs_open_shifted(box->plan, view, box->users) : -1;

    if (setns(box->users, CLONE_NEWUSER) < 0)
        die_errno("cannot join the box's user namespace");
    identity_enter();
    if (!is_shifted) {
        enter_copy_of_mounts();
        autoclose int source = file_open_exact(AT_FDCWD, view->source, O_PATH, 0);
        copy = source < 0 ? -1 : mount_clone(source, "");
    }
    if (copy < 0)
        die_errno("cannot copy its mount");
    join_mounts(box);
    unsigned attributes = (view->kind == MOUNT_READ ? ATTRIBUTE_READ_ONLY : 0) |
                          (path_within(view->source, "/dev") ? ATTRIBUTE_NO_SETUID : SAFE);
    if (!mount_restrict(copy, attributes, true))
        die_errno("cannot restrict its mount");
    return copy;
}

static bool is_same_device(int one, int other)
{
    struct stat first;
    struct stat second;

    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev;
}

/* The box's own read-only folders are written through a second mount. The host's never are. */
static int open_for_writing(const struct tier_box *box, const char *path)
{
    const struct mount *cover = plan_covering(box->plan, path);
    autoclose int root = open_in_box("/");
    autoclose int folder = open_in_box(path);

    if (folder < 0 || (cover && cover->purpose == FOR_HOME))
        return take_fd(&folder);
    if (!is_same_device(root, folder)) {
        errno = EROFS;
        return -1;
    }
    autoclose int copy = mount_clone_alone(folder);
    return copy >= 0 && mount_lift(copy, ATTRIBUTE_READ_ONLY) ? take_fd(&copy) : -1;
}

/* Makes `path` unless it exists, with the folders above it. `link` is for S_IFLNK. */
static bool make(const struct tier_box *box, const char *path, mode_t type, const char *link)
{
    autoclose int known = file_open_exact(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);

    if (known >= 0 || errno != ENOENT)
        return known >= 0;
    autofree char *above = path_parent(path);
    autoclose int parent = make(box, above, S_IFDIR, NULL) ? open_for_writing(box, above) : -1;
    const char *name = path_name(path);

    if (parent < 0)
        return false;
    return (type == S_IFDIR ? mkdirat(parent, name, 0755)
            : link          ? symlinkat(link, parent, name)
                            : mknodat(parent, name, S_IFREG | 0600, 0)) == 0 ||
           errno == EEXIST;
}

static bool make_link(const struct tier_box *box, const struct mount *link)
{
    autofree char *found = xcalloc(1, strlen(link->source) + 2);

    return make(box, link->target, S_IFLNK, link->source) &&
           readlink(link->target, found, strlen(link->source) + 1) > 0 &&
           string_equal(found, link->source);
}

/* By renaming a folder above it, the box could move the share away from its protections' paths. */
static void pin_above(const char *path)
{
    autofree char *parent = path_parent(path);

    if (string_equal(parent, "/"))
        return;
    pin_above(parent);
    autoclose int folder = open_in_box(parent);
    struct mount_place place;
    struct statvfs info;

    if (folder < 0 || !mount_look(folder, &place) || fstatvfs(folder, &info) < 0)
        die_errno("cannot look at the box's %s", parent);
    if (place.is_root || (info.f_flag & ST_RDONLY))
        return;
    autoclose int copy = mount_clone(folder, "");
    if (copy < 0 || !mount_attach(copy, folder))
        die_errno("cannot pin %s", parent);
}

static void attach(int tree, const char *path)
{
    autoclose int target = open_in_box(path);

    if (target < 0 || !mount_attach(tree, target))
        die_with_fix(error_of("the box has something else at %s: %s", path, strerror(errno)),
                     "remove that in the box");
}

/* It stays closed until the box's own mount of that folder has been moved on top. */
static void close_folder(const char *path)
{
    autoclose int cover =
        mount_new("tmpfs", (const char *[]){"mode", "0", NULL}, ATTRIBUTE_READ_ONLY);

    if (cover < 0)
        die_errno("cannot make a cover for %s", path);
    pin_above(path);
    attach(cover, path);
}

/*
 * The folders that are kept are moved and not copied. A process that stood in the old mount of a
 * copy would miss the protections that are mounted again later.
 */
static void attach_beneath_kept(const struct plan *share, int tree)
{
    autofree int *kept = xcalloc(share->mounts.count, sizeof(*kept));

    for (size_t i = 0; i < share->mounts.count; i++) {
        const struct mount *mount = &share->mounts.items[i];
        struct mount_place place;

        kept[i] = mount->kind == MOUNT_PIN ? open_in_box(mount->target) : -1;
        if (mount->kind == MOUNT_PIN && (!mount_look(kept[i], &place) || !place.is_root))
            die("the box no longer has %s", mount->target);
    }
    attach(tree, share_plan_view(share)->target);
    for (size_t i = 0; i < share->mounts.count; i++) {
        if (kept[i] >= 0)
            attach(kept[i], share->mounts.items[i].target);
        release_fd(&kept[i]);
    }
}

static int protected_copy(const struct tier_box *box, const struct plan *share, int copy)
{
    const char *path = share_plan_view(share)->target;

    enter_copy_of_mounts();
    attach(copy, path);
    protect_mount(share);
    vec_each (mount, &share->mounts)
        if (mount->kind == MOUNT_PIN)
            close_folder(mount->target);
    autoclose int top = open_in_box(path);
    int tree = top < 0 ? -1 : mount_clone(top, "");
    if (tree < 0)
        die_errno("cannot copy its protections");
    join_mounts(box);
    return tree;
}

bool share_mount(const struct tier_box *box, const struct plan *share)
{
    const struct mount *view = share_plan_view(share);
    autoclose int copy = copy_source(box, view);
    struct mount_place source;
    bool linked = true;

    umask(0);
    if (!mount_look(copy, &source) || !make(box, view->target, source.mode & S_IFMT, NULL))
        die_errno("cannot make its mount point in the box");
    if (share->protections->list.count > 0 || view->kind == MOUNT_WRITE)
        pin_above(view->target);
    autoclose int tree = protected_copy(box, share, copy);
    attach_beneath_kept(share, tree);
    vec_each (mount, &share->mounts)
        if (mount->kind == MOUNT_LINK)
            linked &= make_link(box, mount);
    return linked;
}
