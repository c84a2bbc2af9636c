/* SPDX-License-Identifier: MIT */
/*
 * Rights are granted to inodes, and pass down through mount points. So one rule on the box's own
 * root lets it read exactly what the plan shows, one more for each writable entry completes the
 * plan, and protections that are mounted later inherit from the folder above them.
 */
#include "init/file_rules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* A read-only mount does not stop a connection to a socket either: `--ro SOCKET` relies on that. */
enum {
    TO_READ = LANDLOCK_EXECUTE | LANDLOCK_READ_FILE | LANDLOCK_READ_FOLDER | LANDLOCK_CONNECT_UNIX,
    TO_WRITE_FILES = LANDLOCK_WRITE_FILE | LANDLOCK_TRUNCATE,
    TO_WRITE_FOLDERS = TO_WRITE_FILES | LANDLOCK_MAKE_AND_REMOVE | LANDLOCK_REFER,
};

struct restrictions {
    uint64_t files;
    uint64_t scopes;
};

/* Any file rule forbids mounting, which an inner sandbox needs. */
static struct restrictions restrictions(const struct plan *plan)
{
    bool mounts = plan->tier->mounts || string_equal(plan->policy->seccomp, "nested");
    struct restrictions wanted = {0};
    int abi = landlock_abi();

    if (abi >= LANDLOCK_ABI_FILES && !mounts)
        wanted.files = landlock_all_file_rights();
    if (abi >= LANDLOCK_ABI_SCOPES)
        wanted.scopes = LANDLOCK_SCOPE_SOCKETS | LANDLOCK_SCOPE_SIGNALS;
    return wanted;
}

bool file_rules_apply(const struct plan *plan)
{
    struct restrictions wanted = restrictions(plan);

    return wanted.files || wanted.scopes;
}

bool file_rules_permit_writing(const struct plan *plan, const char *path)
{
    vec_each (mount, &plan->mounts)
        if ((mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE ||
             mount->kind == MOUNT_DEV) &&
            path_within(path, mount->target))
            return true;
    return !restrictions(plan).files;
}

static void grant_path(const struct landlock *rules, const char *path, uint64_t rights)
{
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_PATH, 0);
    struct stat info;

    /* A later mount or a protection has covered it, so the box cannot reach it either. */
    if (fd < 0 && (errno == ENOENT || errno == EACCES || errno == ENOTDIR || errno == ELOOP))
        return;
    if (fd < 0 || fstat(fd, &info) < 0 ||
        !landlock_grant(rules, fd, S_ISDIR(info.st_mode) ? rights : rights & TO_WRITE_FILES))
        die_errno("cannot make a Landlock rule for %s", path);
}

static void grant_plan(const struct landlock *rules, const struct plan *plan)
{
    grant_path(rules, "/", TO_READ);
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE)
            /* The kernel stops climbing at the first rule that grants all it wants. */
            grant_path(rules, mount->target, TO_READ | TO_WRITE_FOLDERS);
        else if (mount->kind == MOUNT_PROC)
            grant_path(rules, mount->target, TO_WRITE_FILES);
        else if (mount->kind == MOUNT_DEV)
            grant_path(rules, mount->target, TO_WRITE_FILES | LANDLOCK_IOCTL_DEVICE);
    }
}

/* Opening /dev/stdout opens the host's file again. That is allowed in the same direction. */
static void grant_stream(const struct landlock *rules, int fd)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    uint64_t rights = LANDLOCK_IOCTL_DEVICE |
                      (mode != O_WRONLY ? LANDLOCK_READ_FILE | LANDLOCK_EXECUTE : 0) |
                      (mode != O_RDONLY ? TO_WRITE_FILES : 0);

    /* Landlock neither takes nor needs a rule for a pipe, a socket or a memfd. */
    if (!landlock_grant(rules, fd, rights) && errno != EBADFD)
        die_errno("cannot make a Landlock rule for descriptor %d", fd);
}

void file_rules_enforce(const struct plan *plan)
{
    struct restrictions wanted = restrictions(plan);

    if (!wanted.files && !wanted.scopes)
        return;
    struct landlock rules = landlock_create(wanted.files, wanted.scopes);

    if (wanted.files) {
        grant_plan(&rules, plan);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            grant_stream(&rules, fd);
        vec_each (fd, &plan->policy->kept_fds)
            grant_stream(&rules, *fd);
    }
    landlock_enforce(&rules);
}
