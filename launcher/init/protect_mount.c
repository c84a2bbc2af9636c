/* SPDX-License-Identifier: MIT */
/* Mounts the protections. Every step is by descriptor, so a rename cannot redirect it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "init/mount.h"
#include "plan/protect.h"

/* A held path may be a writable mount before it is covered, so only the inode tells. */
static bool is_copy(const char *path, int root, int fd)
{
    struct stat copy;
    struct stat seen;

    return fstatat(root, path + 1, &copy, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &seen) == 0 &&
           copy.st_dev == seen.st_dev && copy.st_ino == seen.st_ino;
}

static bool shows_mask(const struct protection *protection, mode_t mode)
{
    return protection->mask && protection->kind == PROTECT_READ_ONLY && !S_ISDIR(mode);
}

static bool is_up(const struct protection *protection, int root, int fd,
                  const struct mount_place *place)
{
    struct statvfs mount;

    if (!place->is_root)
        return false;
    if (protection->kind == PROTECT_PIN)
        return true;
    if (protection->copy && is_copy(protection->copy, root, fd))
        return true;
    if (shows_mask(protection, place->mode))
        return is_copy(protection->mask, root, fd);
    if (fstatvfs(fd, &mount) < 0)
        return false;
    bool read_only = mount.f_flag & ST_RDONLY;
    if (protection->kind != PROTECT_HIDE)
        return read_only == (protection->kind != PROTECT_RW_HOLE);
    return read_only &&
           (place->mode == S_IFDIR || (S_ISCHR(place->mode) && (mount.f_flag & ST_NODEV)));
}

static enum protect_state look(const struct protection *protection, int root, int *fd,
                               struct mount_place *place)
{
    *fd = file_open_exact(root, protection->path + 1, O_PATH | O_NOFOLLOW, 0);
    if (*fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? PROTECT_MISSING
                                                                     : PROTECT_UNKNOWN;
    if (!mount_look(*fd, place))
        return PROTECT_UNKNOWN;
    return is_up(protection, root, *fd, place) ? PROTECT_UP : PROTECT_DOWN;
}

enum protect_state protect_state(const struct protection *protection, int root)
{
    autoclose int fd = -1;
    struct mount_place place;

    return look(protection, root, &fd, &place);
}

static int sealed_copy(int fd, unsigned attributes)
{
    autoclose int copy = mount_clone(fd, "");

    return copy >= 0 && mount_add(copy, ATTRIBUTE_READ_ONLY | attributes) ? take_fd(&copy) : -1;
}

static int writable_copy(int fd)
{
    autoclose int copy = mount_clone(fd, "");

    return copy >= 0 && mount_lift(copy, ATTRIBUTE_READ_ONLY) ? take_fd(&copy) : -1;
}

/* git would take a readable empty folder to mean that its files were deleted. */
static int closed_folder(void)
{
    return mount_new("tmpfs", (const char *[]){"mode", "0", NULL}, ATTRIBUTE_READ_ONLY);
}

/* A device on a mount without devices cannot be opened, and no tool takes it for an empty file. */
static int closed_file(int root)
{
    autoclose int null = file_open_exact(root, "dev/null", O_PATH, 0);

    return null < 0 ? -1 : sealed_copy(null, ATTRIBUTE_NO_DEVICES);
}

static int cover_for(const struct protection *protection, int root, int fd, mode_t mode)
{
    if (protection->link && !S_ISDIR(mode)) {
        autoclose int link = file_open_exact(root, protection->link + 1, O_PATH | O_NOFOLLOW, 0);

        return link < 0 ? -1 : sealed_copy(link, 0);
    }
    if (shows_mask(protection, mode)) {
        autoclose int mask = file_open_exact(root, protection->mask + 1, O_PATH, 0);

        if (mask < 0)
            return -1;
        return protection->mask_is_writable ? writable_copy(mask) : sealed_copy(mask, 0);
    }
    if (protection->kind == PROTECT_HIDE)
        return S_ISDIR(mode) ? closed_folder() : closed_file(root);
    if (protection->copy) {
        autoclose int copy = file_open_exact(root, protection->copy + 1, O_PATH, 0);
        struct stat info;

        /* If the host has put something of another type there, that becomes read-only. */
        if (copy >= 0 && fstat(copy, &info) == 0 && (info.st_mode & S_IFMT) == (mode & S_IFMT))
            return writable_copy(copy);
    }
    if (protection->kind < PROTECT_HELD)
        return protection->kind == PROTECT_RW_HOLE ? writable_copy(fd) : mount_clone(fd, "");
    autoclose int blank =
        mode == S_IFSOCK ? file_open_exact(root, &PROTECT_BLANK[1], O_PATH | O_NOFOLLOW, 0) : -1;
    return sealed_copy(blank >= 0 ? blank : fd, 0);
}

/* Mounts the host's own file on its place in the copy. `host` is the folder beneath the copy. */
static bool show_host(const struct protection *inner, int root, int host, const char *name)
{
    autoclose int source = file_open_exact(host, name, O_PATH | O_NOFOLLOW, 0);
    autoclose int target = file_open_exact(root, inner->path + 1, O_PATH | O_NOFOLLOW, 0);
    struct mount_place from;
    struct mount_place to;

    /* What the host lacks has a stub in the copy, which is protected where it is. */
    if (source < 0 || target < 0 || !mount_look(source, &from) || !mount_look(target, &to) ||
        S_ISDIR(from.mode) != S_ISDIR(to.mode))
        return true;
    /* The stub is sealed too, so that show_newer() opens no gap. */
    autoclose int seal = S_ISREG(to.mode) && !to.is_root && inner->kind == PROTECT_READ_ONLY
                             ? sealed_copy(target, 0)
                             : -1;
    if (seal >= 0)
        mount_attach(seal, target);
    autoclose int cover = cover_for(inner, root, source, from.mode);
    return (cover >= 0 && mount_attach(cover, target)) || errno == ENOENT;
}

static bool show_host_in(const struct plan *plan, const struct protection *held, int root, int host)
{
    vec_each (inner, &plan->protections->list) {
        if (!inner->in_held || inner->kind == PROTECT_PIN || inner->kind == PROTECT_HIDE ||
            !path_within(inner->path, held->path))
            continue;
        autofree char *parent = path_parent(inner->path);
        if (protect_covering(plan, parent) == held &&
            !show_host(inner, root, host, path_relative(inner->path, held->path)))
            return false;
    }
    return true;
}

static bool mount_protection(const struct plan *plan, const struct protection *protection, int root)
{
    autoclose int fd = -1;
    struct mount_place place;
    enum protect_state state = look(protection, root, &fd, &place);

    /* What is closed to a process with every capability is closed to the box for good. */
    if (state != PROTECT_DOWN)
        return state != PROTECT_UNKNOWN || errno == EACCES;
    autoclose int cover = cover_for(protection, root, fd, place.mode);
    if (cover >= 0 && mount_attach(cover, fd))
        return !protection->copy || show_host_in(plan, protection, root, fd);
    /* The host has just replaced the file, and the supervisor will notice and try again. */
    return errno == ENOENT;
}

void protect_mount(const struct plan *plan)
{
    static const char *const verbs[] = {"pin", "unprotect", "hold", "protect", "hide"};
    autoclose int root = open("/", O_PATH | O_CLOEXEC);

    if (root < 0)
        die_errno("cannot open the box's root");
    vec_each (protection, &plan->protections->list)
        if (!mount_protection(plan, protection, root))
            die_errno("cannot %s %s", verbs[protection->kind], protection->path);
}

static struct stat stat_exact(int dir, const char *path)
{
    autoclose int fd = file_open_exact(dir, path, O_PATH | O_NOFOLLOW, 0);
    struct stat info;

    return fd >= 0 && fstat(fd, &info) == 0 ? info : (struct stat){0};
}

static bool is_same_file(struct stat one, struct stat other)
{
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static bool show_newer(const struct plan *plan, const struct protection *inner, int root)
{
    autofree char *parent = path_parent(inner->path);
    const struct protection *held = protect_covering(plan, parent);

    if (!held || !held->copy || held->in_held)
        return true;
    autofree char *above = path_parent(held->path);
    autofree char *stub = path_join(held->copy, path_relative(inner->path, held->path));
    const char *name = path_relative(inner->path, above);
    autoclose int outer = file_open_exact(root, above + 1, O_PATH | O_DIRECTORY, 0);
    autoclose int host = mount_clone_alone(outer);
    autoclose int folder = file_open_exact(root, parent + 1, O_PATH | O_DIRECTORY, 0);
    struct stat seen = stat_exact(root, inner->path + 1);
    struct stat newer = stat_exact(host, name);

    if (host < 0 || !S_ISREG(seen.st_mode) || is_same_file(seen, newer))
        return true;
    if (!is_same_file(seen, stat_exact(root, stub + 1)))
        mount_detach(folder, path_name(inner->path));
    return !S_ISREG(newer.st_mode) || show_host(inner, root, host, name);
}

void protect_mount_newer(const struct plan *plan)
{
    autoclose int root = open("/", O_PATH | O_CLOEXEC);

    vec_each (inner, &plan->protections->list)
        if (inner->in_held && inner->kind == PROTECT_READ_ONLY && !plan->review &&
            !show_newer(plan, inner, root))
            die_errno("cannot protect %s", inner->path);
}
