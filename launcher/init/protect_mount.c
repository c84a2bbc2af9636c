/* Puts shields up. Every step is by descriptor, so a name that changes misleads nothing. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/report.h"
#include "init/mount.h"
#include "plan/protect.h"

static bool is_up(const struct shield *shield, int fd, const struct mount_place *place)
{
    struct statvfs mount;

    if (!place->is_root)
        return false;
    if (shield->kind == SHIELD_PIN)
        return true;
    if (fstatvfs(fd, &mount) < 0)
        return false;
    bool read_only = mount.f_flag & ST_RDONLY;
    if (shield->kind != SHIELD_HIDE)
        return read_only == (shield->kind == SHIELD_PROTECT);
    return read_only &&
           (place->mode == S_IFDIR || (S_ISCHR(place->mode) && (mount.f_flag & ST_NODEV)));
}

static enum shield_state look(const struct shield *shield, int root, int *fd,
                              struct mount_place *place)
{
    *fd = file_open_exact(root, shield->path + 1, O_PATH | O_NOFOLLOW, 0);
    if (*fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? SHIELD_MISSING
                                                                     : SHIELD_UNKNOWN;
    if (!mount_look(*fd, place))
        return SHIELD_UNKNOWN;
    return is_up(shield, *fd, place) ? SHIELD_UP : SHIELD_DOWN;
}

enum shield_state shield_state(const struct shield *shield, int root)
{
    autoclose int fd = -1;
    struct mount_place place;

    return look(shield, root, &fd, &place);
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

/* An empty folder that is open would tell git that its files were deleted. */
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

static int cover_for(const struct shield *shield, int root, int fd, mode_t mode)
{
    if (shield->kind == SHIELD_HIDE)
        return S_ISDIR(mode) ? closed_folder() : closed_file(root);
    if (shield->kind != SHIELD_PROTECT)
        return shield->kind == SHIELD_OPENING ? writable_copy(fd) : mount_clone(fd, "");
    autoclose int blank =
        mode == S_IFSOCK ? file_open_exact(root, &SHIELD_BLANK[1], O_PATH, 0) : -1;
    return sealed_copy(blank >= 0 ? blank : fd, 0);
}

static bool put_up(const struct shield *shield, int root)
{
    autoclose int fd = -1;
    struct mount_place place;
    enum shield_state state = look(shield, root, &fd, &place);

    /* What is closed to a process with every capability is closed to the box for good. */
    if (state != SHIELD_DOWN)
        return state != SHIELD_UNKNOWN || errno == EACCES;
    autoclose int cover = cover_for(shield, root, fd, place.mode);
    if (cover >= 0 && mount_attach(cover, fd))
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
