/* Mounts the protections. Every step is by descriptor, so a rename cannot redirect it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/report.h"
#include "init/mount.h"
#include "plan/protect.h"

static bool is_up(const struct protection *protection, int fd, const struct mount_place *place)
{
    struct statvfs mount;

    if (!place->is_root)
        return false;
    if (protection->kind == PROTECT_PIN)
        return true;
    if (fstatvfs(fd, &mount) < 0)
        return false;
    bool read_only = mount.f_flag & ST_RDONLY;
    if (protection->kind != PROTECT_HIDE)
        return read_only == (protection->kind == PROTECT_READ_ONLY ||
                             (protection->kind == PROTECT_HELD && !protection->copy));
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
    return is_up(protection, *fd, place) ? PROTECT_UP : PROTECT_DOWN;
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
    if (protection->kind == PROTECT_HIDE)
        return S_ISDIR(mode) ? closed_folder() : closed_file(root);
    if (protection->kind < PROTECT_HELD)
        return protection->kind == PROTECT_RW_HOLE ? writable_copy(fd) : mount_clone(fd, "");
    autoclose int blank =
        mode == S_IFSOCK ? file_open_exact(root, &PROTECT_BLANK[1], O_PATH, 0) : -1;
    return sealed_copy(blank >= 0 ? blank : fd, 0);
}

static bool mount_protection(const struct protection *protection, int root)
{
    autoclose int fd = -1;
    struct mount_place place;
    enum protect_state state = look(protection, root, &fd, &place);

    /* What is closed to a process with every capability is closed to the box for good. */
    if (state != PROTECT_DOWN)
        return state != PROTECT_UNKNOWN || errno == EACCES;
    autoclose int cover = cover_for(protection, root, fd, place.mode);
    if (cover >= 0 && mount_attach(cover, fd))
        return true;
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
        if (!mount_protection(protection, root))
            die_errno("cannot %s %s", verbs[protection->kind], protection->path);
}
