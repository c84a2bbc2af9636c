/* SPDX-License-Identifier: MIT */
/*
 * One tmpfs, the stage, is mounted over the host's "/", where it hides nothing from a process that
 * is already there. It holds the new root and, beside that and out of the box's sight, the private
 * folders and generated files, which are bound into place. Every source and mount point is opened
 * with no symlink followed, and mounted by descriptor, so nothing can be swapped in between.
 */
#include "init/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/diagnose.h"
#include "init/host_proc.h"
#include "init/limits.h"
#include "init/mount.h"
#include "init/overlay.h"
#include "plan/home_lock.h"

enum {
    SAFE = ATTRIBUTE_NO_SETUID | ATTRIBUTE_NO_DEVICES,
};

struct builder {
    const struct plan *plan;
    int (*next_source)(void);
    int stage;
    struct rootfs result;
    VEC(int) unsealed; /* to be made read-only once all is in place */

    /* The entry that is being placed. */
    const struct mount *mount;
    const struct mount *cover; /* the entry that it falls under; NULL for the root */
};

static _Noreturn void fail(const struct builder *builder)
{
    die_errno("cannot set up %s in the box", builder->mount->target);
}

static int must(const struct builder *builder, int result)
{
    if (result < 0)
        fail(builder);
    return result;
}

/* Whether the entry lies in a folder that init fills and then makes read-only. */
static bool is_in_sealed_folder(const struct builder *builder)
{
    const struct mount *cover = builder->cover;

    return !cover || cover->kind == MOUNT_EMPTY || cover->kind == MOUNT_DEV;
}

static bool may_create(const struct builder *builder)
{
    return is_in_sealed_folder(builder) || builder->cover->kind == MOUNT_PRIVATE ||
           builder->cover->purpose == FOR_HOME;
}

static int open_as(int dir, const char *path, bool folder)
{
    autoclose int fd = file_open_exact(dir, path, O_PATH | (folder ? O_DIRECTORY : 0), 0);
    struct stat info;

    if (fd >= 0 && !folder && (fstat(fd, &info) < 0 || S_ISDIR(info.st_mode))) {
        errno = EISDIR;
        return -1;
    }
    return take_fd(&fd);
}

/* Opens `name`, making it first if need be. What an earlier box left in its way is removed. */
static int make_one(int dir, const char *name, bool folder)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        if ((folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0600, 0)) < 0 &&
            errno != EEXIST)
            return -1;
        int fd = open_as(dir, name, folder);
        if (fd >= 0 || (errno != ELOOP && errno != ENOTDIR && errno != EISDIR) ||
            !file_remove_tree(dir, name))
            return fd;
    }
    return -1;
}

static int make_folder(const struct builder *builder, const char *path)
{
    int fd = open_as(builder->result.root, string_equal(path, "/") ? "." : path + 1, true);

    if (fd >= 0 || string_equal(path, builder->cover ? builder->cover->target : "/"))
        return must(builder, fd);
    autofree char *above = path_parent(path);
    autoclose int parent = make_folder(builder, above);
    return must(builder, make_one(parent, path_name(path), true));
}

static int make_parent(const struct builder *builder)
{
    autofree char *parent = path_parent(builder->mount->target);

    return make_folder(builder, parent);
}

static int open_target(const struct builder *builder, bool folder)
{
    const char *target = builder->mount->target;

    /* In a bind mount from the host, a symlink itself is covered: /etc/resolv.conf often is one. */
    if (!may_create(builder) || (builder->cover && string_equal(builder->cover->target, target)))
        return must(builder,
                    file_open_exact(builder->result.root, target + 1, O_PATH | O_NOFOLLOW, 0));
    autoclose int parent = make_parent(builder);
    return must(builder, make_one(parent, path_name(target), folder));
}

static void attach(const struct builder *builder, int mount, bool folder)
{
    autoclose int target = open_target(builder, folder);

    if (!mount_attach(mount, target))
        fail(builder);
}

bool rootfs_needs_supervisor(const struct plan *plan, const struct mount *mount)
{
    return plan->identity->shifted && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
           mount->purpose != FOR_SYSTEM;
}

static int clone_source(const struct mount *mount)
{
    autoclose int source = file_open_exact(AT_FDCWD, mount->source, O_PATH, 0);
    int copy = source < 0 ? -1 : mount_clone(source, "");

    if (copy < 0 && (source < 0 || errno != EPERM))
        die_errno("cannot show %s in the box", mount->source);
    return copy;
}

bool rootfs_needs_idmap(const struct plan *plan, const struct mount *mount, mode_t mode)
{
    /* devtmpfs has no idmapped mounts, and the box owns a held copy. */
    if (S_ISCHR(mode) || (mount->purpose == FOR_HELD && mount->kind == MOUNT_READ))
        return false;
    if (mount->kind == MOUNT_WRITE || path_within(mount->source, plan->home))
        return true;
    /*
     * The box reads a public folder as any user would, so root's private files in it stay closed.
     */
    return !(mode & S_IROTH);
}

int rootfs_open_shifted(const struct plan *plan, const struct mount *mount, int users)
{
    int copy = clone_source(mount);
    struct stat info;

    if (copy < 0 || fstat(copy, &info) < 0 ||
        (rootfs_needs_idmap(plan, mount, info.st_mode) && !mount_shift(copy, users)))
        die_with_fix(error_of("cannot show root's %s to an unprivileged box: %s; that takes "
                              "CAP_SYS_ADMIN, and a file system with idmapped mounts",
                              mount->source, strerror(errno)),
                     "give the workspace to an ordinary user (chown -R 1000:1000 %s)",
                     plan->policy->workspace);
    return copy;
}

static int open_source(const struct builder *builder, const struct mount *mount)
{
    return rootfs_needs_supervisor(builder->plan, mount) ? builder->next_source()
                                                         : clone_source(mount);
}

static int open_view(const struct builder *builder)
{
    const struct mount *mount = builder->mount;
    int copy = open_source(builder, mount);

    if (!mount->layer)
        return copy;
    struct mount layer = overlay_layer(mount);
    return overlay_mount(mount, copy, open_source(builder, &layer), builder->stage);
}

static int place_view(const struct builder *builder)
{
    const struct mount *mount = builder->mount;
    int copy = open_view(builder);
    unsigned attributes = (mount->kind == MOUNT_READ ? ATTRIBUTE_READ_ONLY : 0) |
                          (path_within(mount->source, "/dev") ? ATTRIBUTE_NO_SETUID : SAFE);
    struct stat info;

    if (copy < 0 || fstat(copy, &info) < 0 || !mount_restrict(copy, attributes, true))
        fail(builder);
    /* An earlier box may have locked itself out of its kept home. */
    if (mount->purpose == FOR_HOME && (info.st_mode & S_IRWXU) != S_IRWXU)
        (void)!fchmodat(copy, ".", 0700, 0);
    attach(builder, copy, S_ISDIR(info.st_mode));
    return copy;
}

static void write_file(const struct builder *builder, int dir, const char *name)
{
    const struct text *contents = &builder->mount->contents;
    /* Mode 0 keeps a tool from mistaking a file that is left out for an empty one. */
    mode_t mode = builder->mount->purpose == FOR_LEFT_OUT ? 0 : 0644;
    autoclose int fd = file_open_exact(dir, name, O_WRONLY | O_CREAT | O_EXCL, mode);

    if (fd < 0 || !file_write_all(fd, contents->data, contents->length))
        fail(builder);
}

/* Makes a folder or a file on the stage, and binds it into place. */
static int place_staged(struct builder *builder)
{
    const struct mount *mount = builder->mount;
    bool folder = mount->kind != MOUNT_TEXT && mount->kind != MOUNT_SEED;
    bool shared = mount->kind == MOUNT_PRIVATE && mount->purpose == FOR_SYSTEM;
    char name[24];

    snprintf(name, sizeof(name), "%td", mount - builder->plan->mounts.items);
    if (folder)
        must(builder, mkdirat(builder->stage, name, shared ? 01777 : 0700));
    else
        write_file(builder, builder->stage, name);
    if (string_equal(mount->target, PLAN_RUN_DIR))
        builder->result.run_dir = must(builder, open_as(builder->stage, name, true));

    int copy = must(builder, mount_clone(builder->stage, name));
    attach(builder, copy, folder);
    if (mount->kind == MOUNT_PRIVATE || mount->kind == MOUNT_SEED)
        return copy;
    vec_push(&builder->unsealed, copy);
    return -1;
}

/* Places an entry that is a plain file or a symlink, and needs no mount. */
static void place_inode(const struct builder *builder)
{
    const struct mount *mount = builder->mount;
    const char *name = path_name(mount->target);

    if (!may_create(builder)) {
        errno = EROFS;
        fail(builder);
    }
    autoclose int parent = make_parent(builder);
    /* There may be hundreds of empty files, one for each worktree that the box does not see. */
    if (mount->kind == MOUNT_SEED && mount->contents.length == 0 &&
        mknodat(parent, name, S_IFREG | 0644, 0) == 0)
        return;
    if (mount->kind == MOUNT_LINK && mount->source && symlinkat(mount->source, parent, name) == 0)
        return;
    autofree char *old = xcalloc(1, mount->source ? strlen(mount->source) + 2 : 1);
    /* Another box may be using this kept home, so a link that is right is left alone. */
    if (mount->kind == MOUNT_LINK && mount->source &&
        readlinkat(parent, name, old, strlen(mount->source) + 1) > 0 &&
        string_equal(old, mount->source))
        return;
    if (!file_remove_tree(parent, name))
        fail(builder);
    if (mount->kind == MOUNT_LINK && mount->source) {
        if (symlinkat(mount->source, parent, name) < 0 && errno != EEXIST)
            fail(builder);
    } else if (!file_replace(parent, name, &mount->contents, 0644)) {
        fail(builder);
    }
}

/* Another box is using the kept home. Its file stays, and is covered here if it differs. */
static int place_shared_seed(struct builder *builder)
{
    const struct text *contents = &builder->mount->contents;
    autotext struct text old = {0};

    if (file_read_exact(builder->result.root, builder->mount->target + 1, contents->length, &old) &&
        old.length == contents->length &&
        memcmp(text_string(&old), text_string(contents), old.length) == 0)
        return -1;
    return place_staged(builder);
}

static void place_pin(const struct builder *builder)
{
    autoclose int folder = open_target(builder, true);
    autoclose int copy = must(builder, mount_clone(folder, ""));

    if (!mount_attach(copy, folder))
        fail(builder);
}

static int place_proc(const struct builder *builder)
{
    bool is_copy = builder->plan->policy->proc == PROC_HOST;
    int proc = is_copy ? host_proc_clone()
                       : mount_new("proc", (const char *[]){NULL}, SAFE | ATTRIBUTE_NO_EXEC);

    if (proc < 0)
        diagnose_die(DIAGNOSE_PROC, "mount /proc");
    attach(builder, proc, true);
    if (is_copy)
        host_proc_cover(proc, builder->stage);
    return proc;
}

static int place_dev(const struct builder *builder)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"fd", "/proc/self/fd"}, {"stdin", "fd/0"},    {"stdout", "fd/1"},
        {"stderr", "fd/2"},      {"ptmx", "pts/ptmx"},
    };
    static const char *const pts_options[] = {"ptmxmode", "0666", "mode", "0620", NULL};
    int dev = open_target(builder, true);

    for (size_t i = 0; i < ARRAY_LEN(devices); i++) {
        autoclose int target = must(builder, make_one(dev, path_name(devices[i]), false));
        autoclose int device = mount_clone(AT_FDCWD, devices[i]);

        if (device < 0 || !mount_attach(device, target))
            die_errno("cannot show %s in the box", devices[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        must(builder, symlinkat(links[i][1], dev, links[i][0]));

    autoclose int target = must(builder, make_one(dev, "pts", true));
    autoclose int pts = mount_new("devpts", pts_options, ATTRIBUTE_NO_SETUID | ATTRIBUTE_NO_EXEC);
    if (pts < 0 || !mount_attach(pts, target))
        die_errno("cannot mount /dev/pts");
    return dev;
}

/* Returns a descriptor of the new mount, or -1 if the caller has none to close. */
static int place(struct builder *builder)
{
    switch (builder->mount->kind) {
    case MOUNT_READ:
    case MOUNT_WRITE:
        return place_view(builder);
    case MOUNT_PRIVATE:
    case MOUNT_EMPTY:
        return place_staged(builder);
    case MOUNT_TEXT:
        if (!is_in_sealed_folder(builder))
            return place_staged(builder);
        place_inode(builder);
        return -1;
    case MOUNT_SEED:
        if (builder->cover && builder->cover->kind == MOUNT_READ)
            return place_staged(builder);
        if (home_lock_is_shared() && builder->cover && builder->cover->purpose == FOR_HOME)
            return place_shared_seed(builder);
        place_inode(builder);
        return -1;
    case MOUNT_LINK:
        place_inode(builder);
        return -1;
    case MOUNT_PIN:
        place_pin(builder);
        return -1;
    case MOUNT_PROC:
        return place_proc(builder);
    case MOUNT_DEV:
        return place_dev(builder);
    }
    return -1;
}

static const struct mount *cover_of(const struct plan *plan, const struct mount *mount)
{
    for (const struct mount *earlier = mount; earlier-- > plan->mounts.items;)
        if (earlier->kind != MOUNT_PIN && earlier->kind != MOUNT_LINK &&
            earlier->kind != MOUNT_SEED && path_within(mount->target, earlier->target))
            return earlier;
    return NULL;
}

static void open_stage(struct builder *builder)
{
    autoclose int host = open("/", O_PATH | O_CLOEXEC);
    struct limits_tmpfs room = limits_tmpfs(builder->plan->policy);
    const char *options[] = {"mode", "0700", "size", room.size, "nr_inodes", room.inodes, NULL};

    builder->stage = mount_new("tmpfs", options, SAFE);
    if (host < 0 || builder->stage < 0 || !mount_attach(builder->stage, host))
        diagnose_die(DIAGNOSE_MOUNT, "mount the box's root");

    autoclose int folder = make_one(builder->stage, "root", true);
    if (folder < 0 || (builder->result.root = mount_clone(folder, "")) < 0 ||
        !mount_attach(builder->result.root, folder))
        diagnose_die(DIAGNOSE_MOUNT, "mount the box's root");
}

static void enter(struct builder *builder)
{
    vec_each (mount, &builder->unsealed) {
        if (!mount_restrict(*mount, ATTRIBUTE_READ_ONLY, false))
            die_errno("cannot make the box's own files read-only");
        release_fd(mount);
    }
    release_memory(&builder->unsealed.items);
    /* Each unmount waits for the other processors, so the stage goes with the old root in one. */
    autoclose int aside = file_open_exact(AT_FDCWD, "/proc", O_PATH, 0);
    if (aside < 0 || !mount_attach(builder->stage, aside))
        die_errno("cannot enter the box's root");
    release_fd(&aside);
    release_fd(&builder->stage);
    /* With both arguments the same, the old root ends up on top of the new, and is lifted off. */
    if (!mount_restrict(builder->result.root, ATTRIBUTE_READ_ONLY, false) ||
        fchdir(builder->result.root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0) {
        int cause = errno;

        umount2("/proc", MNT_DETACH); /* the diagnosis reads what the stage covers */
        errno = cause;
        diagnose_die(DIAGNOSE_MOUNT, "enter the box's root");
    }
    if (umount2(".", MNT_DETACH) < 0)
        die_errno("cannot let go of the host's root");
}

struct rootfs rootfs_build(const struct plan *plan, int (*next_source)(void))
{
    struct builder builder = {plan, next_source, .result = {-1, -1, -1}};
    mode_t mask = umask(0);

    open_stage(&builder);
    vec_each (mount, &plan->mounts) {
        builder.mount = mount;
        builder.cover = cover_of(plan, mount);

        autoclose int placed = place(&builder);
        if (mount->purpose == FOR_HOME && placed >= 0)
            builder.result.home = take_fd(&placed);
    }
    enter(&builder);
    umask(mask);
    return builder.result;
}
