/* SPDX-License-Identifier: MIT */
#include "review/review_check.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "host/places.h"

#define MOVE_STATE \
    "set XDG_STATE_HOME to a folder on a local disk, outside the workspace (in a container, on a " \
    "volume)"

static void check_mounts(const char *root)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");

    if (!mounts)
        die_errno("--review: cannot read /proc/self/mounts");
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        if (path_within(mount->mnt_dir, root) && !string_equal(mount->mnt_dir, root)) {
            autofree char *escaped = string_escaped(mount->mnt_dir);
            die_with_fix(
                error_of("--review: overlayfs cannot cover %s, since %s is a mount", root, escaped),
                "unmount that, or work in a clone");
        }
    }
    endmntent(mounts);
}

/* There, the box could get at a protected path by spelling it another way. */
static void check_letter_case(const char *root)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, root);

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *other = xstrdup(entry->d_name);
        struct stat first;
        struct stat second;

        for (char *at = other; *at; at++)
            *at = (char)(isalpha((unsigned char)*at) ? *at ^ ('a' ^ 'A') : *at);
        if (string_equal(other, entry->d_name))
            continue;
        if (fstatat(dirfd(listing), other, &second, AT_SYMLINK_NOFOLLOW) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &first, AT_SYMLINK_NOFOLLOW) == 0 &&
            first.st_ino == second.st_ino && (first.st_nlink == 1 || S_ISDIR(first.st_mode)))
            die_with_fix(
                error_of("--review: %s is on a file system that ignores letter case", root),
                "work in a clone on another");
        return;
    }
}

void review_check_view(const struct plan *plan, const char *root)
{
    const struct identity *identity = plan->identity;
    autofree char *state = path_canonical(places_state());
    struct stat info;

    if (path_within(state, root) || path_within(root, state))
        die_with_fix(
            error_of("--review: %s overlaps with %s, where the changes would be kept", root, state),
            MOVE_STATE);
    if (stat(root, &info) < 0)
        die_errno("--review: %s", root);
    if (info.st_uid != identity->uid || info.st_gid != identity->gid)
        die_with_fix(error_of("--review: %s belongs to %u:%u, and overlayfs can only change what "
                              "belongs to %u:%u",
                              root, info.st_uid, info.st_gid, identity->uid, identity->gid),
                     "chown -R %u:%u on it, or work in a clone", identity->uid, identity->gid);
    vec_each (view, &plan->mounts)
        if (view->kind == MOUNT_WRITE && view->purpose != FOR_WORKSPACE &&
            path_within(view->source, root))
            die_with_fix(error_of("--review: %s would be written directly", view->source),
                         "leave out the --rw that names it");
    check_mounts(root);
    check_letter_case(root);
}

void review_check_store(int folder)
{
    struct statfs info;

    if (fstatfs(folder, &info) == 0 &&
        (info.f_type == OVERLAYFS_SUPER_MAGIC || info.f_type == NFS_SUPER_MAGIC))
        die_with_fix(error_of("--review: changes cannot be kept in %s, which is on %s",
                              places_state(), info.f_type == NFS_SUPER_MAGIC ? "NFS" : "overlayfs"),
                     MOVE_STATE);
    /* overlayfs would mount all the same, and fail when the box replaces a folder. */
    if (fsetxattr(folder, "user.agentjail", "", 0, 0) < 0)
        die_with_fix(
            error_of("--review: changes cannot be kept in %s, for want of extended attributes: %s",
                     places_state(), strerror(errno)),
            MOVE_STATE);
}
