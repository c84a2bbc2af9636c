/* SPDX-License-Identifier: MIT */
/*
 * The seccomp filter alone keeps the scanner from changing anything, on every kernel. Landlock then
 * limits what it can read.
 */
#include "scanner/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/report.h"
#include "confine/landlock.h"
#include "confine/user_map.h"
#include "seccomp-profiles/filter.h"

/* In a user namespace of their own, users pass over the modes of their own files, and no others. */
static void become_owner(void)
{
    struct user_ids own = user_map_own_ids();

    if (unshare(CLONE_NEWUSER) < 0 || !user_map_write(own, own))
        die_errno("the scanner cannot create a user namespace");
}

/* An ordinary user has no capability to keep. */
static void keep_only_reading_capability(void)
{
    struct capabilities held;

    if (!capability_get(&held))
        die_errno("the scanner cannot read its capabilities");
    uint64_t kept = held.effective & CAPABILITY(CAP_DAC_READ_SEARCH);
    if (!capability_set((struct capabilities){kept, kept, 0}))
        die_errno("the scanner cannot drop its capabilities");
}

/*
 * Stands in for openat2(), whose flags a filter cannot see. Before version 3, Landlock would not
 * stop its O_TRUNC either.
 */
int confine_open_exact(int dir, const char *path, int flags, mode_t mode)
{
    autofree char *copy = xstrdup(path);
    autoclose int folder = *path == '/' ? openat(dir, "/", O_PATH | O_CLOEXEC) : -1;
    char *name = copy + strspn(copy, "/");
    struct stat info;

    (void)mode;
    if (*path == '/' && folder < 0)
        return -1;
    for (;;) {
        int from = folder >= 0 ? folder : dir;
        char *rest = name + strcspn(name, "/");
        int wanted = flags;

        /* A final slash also asks for a folder, and overrides O_NOFOLLOW. */
        if (*rest) {
            *rest++ = '\0';
            rest += strspn(rest, "/");
            wanted = (*rest ? O_PATH : flags & ~O_NOFOLLOW) | O_DIRECTORY;
        }
        autoclose int fd =
            openat(from, *name || !*path ? name : ".", wanted | O_NOFOLLOW | O_CLOEXEC);
        /* O_DIRECTORY reports a symlink as ENOTDIR, and O_PATH opens the link itself. */
        bool may_be_link =
            fd < 0 ? errno == ENOTDIR : (wanted & (O_PATH | O_NOFOLLOW | O_DIRECTORY)) == O_PATH;

        if (may_be_link && !(wanted & O_NOFOLLOW) &&
            fstatat(from, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode)) {
            errno = ELOOP;
            return -1;
        }
        if (fd < 0 || !*rest)
            return take_fd(&fd);
        release_fd(&folder);
        folder = take_fd(&fd);
        name = rest;
    }
}

void confine_scanner(bool as_owner)
{
    if (as_owner && geteuid() != 0)
        become_owner();
    keep_only_reading_capability();
    if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 ||
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L) < 0)
        die_errno("the scanner cannot hide its memory and tie itself to agentjail");
    /* Stdout is /dev/null. */
    if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        die_errno("the scanner cannot give up stderr");
    file_set_exact_opener(confine_open_exact);
    filter_apply(&filter_scanner);
}

void confine_reading(const struct fdpass_fds *roots)
{
    if (landlock_abi() == 0)
        return;
    struct landlock rules = landlock_create(landlock_all_file_rights(), 0);

    for (size_t i = 0; i < roots->count; i++) {
        struct stat info;

        /* Landlock neither takes nor needs a rule for a memfd. */
        if (fstat(roots->fds[i], &info) < 0 ||
            (!landlock_grant(&rules, roots->fds[i],
                             LANDLOCK_READ_FILE |
                                 (S_ISDIR(info.st_mode) ? LANDLOCK_READ_FOLDER : 0)) &&
             errno != EBADFD))
            die_errno("cannot make a Landlock rule for the scanner");
    }
    landlock_enforce(&rules);
}

/* It makes no call that needs the file system's answer, since a mount may be dead. */
static void grant_entry(const struct landlock *rules, int folder, const char *name, bool is_folder)
{
    autoclose int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0 ? errno != ENOENT && errno != EACCES
               : !landlock_grant(rules, fd,
                                 LANDLOCK_READ_FILE | (is_folder ? LANDLOCK_READ_FOLDER : 0)))
        die_errno("cannot make a Landlock rule for the scanner, for %s", name);
}

void confine_reading_to_files(void)
{
    if (landlock_abi() == 0)
        return;
    struct landlock rules = landlock_create(landlock_all_file_rights(), 0);
    autodir DIR *top = opendir("/");

    if (!top)
        die_errno("the scanner cannot list /");
    for (const struct dirent *entry; (entry = file_next_entry(top));) {
        const char *name = entry->d_name;

        if ((entry->d_type == DT_DIR || entry->d_type == DT_REG) && !string_equal(name, "dev") &&
            !string_equal(name, "proc") && !string_equal(name, "sys"))
            grant_entry(&rules, dirfd(top), name, entry->d_type == DT_DIR);
    }
    grant_entry(&rules, AT_FDCWD, "/dev/shm/.", true);
    landlock_enforce(&rules);
}
