/*
 * Rights are granted to inodes, and pass down through mount points. So one rule on the box's own
 * root lets it read exactly what the plan shows, one more for each writable entry completes the
 * plan, and mounts that the guard makes later inherit from the folder above them.
 */
#include "init/file_rules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "tiers/tier.h"

/* The kernel's values, since its header on the build machine may be older than the kernel. */
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_FOLDER = 1 << 3,
    MAKE_AND_REMOVE = 0x1ff << 4,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    IOCTL_DEVICE = 1 << 15,
    CONNECT_UNIX = 1 << 16,

    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,

    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

/* A read-only mount does not stop a connection to a socket either: `--ro SOCKET` relies on that. */
enum {
    TO_READ = EXECUTE | READ_FILE | READ_FOLDER | CONNECT_UNIX,
    TO_WRITE_FILES = WRITE_FILE | TRUNCATE,
    TO_WRITE_FOLDERS = TO_WRITE_FILES | MAKE_AND_REMOVE | REFER,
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

struct wall {
    int ruleset;
    uint64_t handled;
};

/* Asked once, before init is forked, so that the log and the box cannot disagree. */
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

/* Any file rule forbids mounting, which an inner sandbox needs. */
static struct ruleset_attributes restrictions(const struct plan *plan)
{
    bool mounts = plan->tier->mounts || string_equal(plan->policy->seccomp, "nested");
    struct ruleset_attributes wanted = {0};
    int abi = landlock_abi();

    if (abi >= LANDLOCK_ABI_FILES && !mounts)
        wanted.files = (REFER | (REFER - 1)) | (abi >= 3 ? TRUNCATE : 0) |
                       (abi >= 5 ? IOCTL_DEVICE : 0) | (abi >= 9 ? CONNECT_UNIX : 0);
    if (abi >= LANDLOCK_ABI_SCOPES)
        wanted.scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    return wanted;
}

bool landlock_applies(const struct plan *plan)
{
    struct ruleset_attributes wanted = restrictions(plan);

    return wanted.files || wanted.scopes;
}

static bool grant(const struct wall *wall, int fd, uint64_t rights)
{
    struct path_rule rule = {rights & wall->handled, fd};

    return syscall(SYS_landlock_add_rule, wall->ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
}

static void grant_path(const struct wall *wall, const char *path, uint64_t rights)
{
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_PATH, 0);
    struct stat info;

    /* A later mount or a protection has covered it, so the box cannot reach it either. */
    if (fd < 0 && (errno == ENOENT || errno == EACCES || errno == ENOTDIR || errno == ELOOP))
        return;
    if (fd < 0 || fstat(fd, &info) < 0 ||
        !grant(wall, fd, S_ISDIR(info.st_mode) ? rights : rights & TO_WRITE_FILES))
        die_errno("cannot make a Landlock rule for %s", path);
}

static void grant_plan(const struct wall *wall, const struct plan *plan)
{
    grant_path(wall, "/", TO_READ);
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE)
            /* The kernel stops climbing at the first rule that grants all it wants. */
            grant_path(wall, mount->target, TO_READ | TO_WRITE_FOLDERS);
        else if (mount->kind == MOUNT_PROC)
            grant_path(wall, mount->target, TO_WRITE_FILES);
        else if (mount->kind == MOUNT_DEV)
            grant_path(wall, mount->target, TO_WRITE_FILES | IOCTL_DEVICE);
    }
}

/* Opening /dev/stdout opens a file of the host's afresh. It may be, in the same direction. */
static void grant_streams(const struct wall *wall)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
        uint64_t rights = IOCTL_DEVICE | (mode != O_WRONLY ? READ_FILE | EXECUTE : 0) |
                          (mode != O_RDONLY ? TO_WRITE_FILES : 0);

        /* Landlock neither takes nor needs a rule for a pipe, a socket or a memfd. */
        if (!grant(wall, fd, rights) && errno != EBADFD)
            die_errno("cannot make a Landlock rule for descriptor %d", fd);
    }
}

void landlock_confine(const struct plan *plan)
{
    struct ruleset_attributes wanted = restrictions(plan);

    if (!wanted.files && !wanted.scopes)
        return;
    autoclose int ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof(wanted), 0);
    struct wall wall = {ruleset, wanted.files};

    if (ruleset < 0)
        die_errno("cannot create a Landlock ruleset");
    if (wanted.files) {
        grant_plan(&wall, plan);
        grant_streams(&wall);
    }
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        die_errno("cannot enforce the Landlock rules");
}
