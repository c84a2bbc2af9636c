/* SPDX-License-Identifier: MIT */
#include "host/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ids.h"

#define PREFIX "agentjail-"

enum {
    UNIQUE_DIGITS = 16,
    MAX_MEMBERSHIPS = 1 << 20,
    MAX_MEMBER_LIST = 32 << 20,
    MAX_DEPTH = 32,
    CREATE_TRIES = 8,
    REMOVE_PAUSE_US = 10000,
    REMOVE_TRIES = 3000,
};

int cgroup_open_tree(struct error *error)
{
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};

    for (size_t i = 0; i < ARRAY_LEN(mounts); i++) {
        autoclose int root = open(mounts[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct statfs about;

        if (root >= 0 && fstatfs(root, &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC)
            return take_fd(&root);
    }
    error_set(error, "no cgroup2 tree is mounted at /sys/fs/cgroup or /sys/fs/cgroup/unified");
    return -1;
}

char *cgroup_path_of(pid_t pid)
{
    autofree char *file = xasprintf("/proc/%d/cgroup", pid);
    autotext struct text lines = {0};

    text_add(&lines, "\n");
    const char *line =
        file_read(AT_FDCWD, file, MAX_MEMBERSHIPS, &lines) ? strstr(lines.data, "\n0::/") : NULL;
    if (!line)
        return NULL;
    const char *path = strchr(line, '/');
    return xstrndup(path, strcspn(path, "\n"));
}

int cgroup_open_of(pid_t pid, struct error *error)
{
    autoclose int root = cgroup_open_tree(error);
    autofree char *path = cgroup_path_of(pid);
    autofree char *relative = xasprintf(".%s", path ?: "");

    if (root < 0)
        return -1;
    autoclose int group = file_open_exact(root, relative, O_PATH | O_DIRECTORY, 0);
    /* In a cgroup namespace the path may start elsewhere than the mount does. */
    if (group < 0 || !cgroup_holds(group, pid)) {
        error_set(error, "cannot find the cgroup of process %d in the mounted tree", pid);
        return -1;
    }
    return take_fd(&group);
}

cgroup_pids cgroup_members(int folder)
{
    autotext struct text list = {0};
    cgroup_pids members = {0};

    if (!file_read_exact(folder, "cgroup.procs", MAX_MEMBER_LIST, &list))
        return members;
    for (char *rest = list.data; rest && *rest;)
        vec_push(&members, (pid_t)strtol(strsep(&rest, "\n"), NULL, 10));
    return members;
}

bool cgroup_holds(int folder, pid_t pid)
{
    cgroup_pids members = cgroup_members(folder);
    bool found = false;

    vec_each (member, &members)
        found |= pid > 0 && *member == pid;
    free(members.items);
    return found;
}

bool cgroup_adopt(int folder, pid_t pid)
{
    autofree char *number = xasprintf("%d", pid);

    return cgroup_holds(folder, pid) || file_write_string(folder, "cgroup.procs", number);
}

static int open_locked(int parent, const char *name)
{
    autoclose int folder = file_open_exact(parent, name, O_RDONLY | O_DIRECTORY, 0);

    return folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 ? take_fd(&folder) : -1;
}

bool cgroup_create(struct cgroup *cgroup, int parent)
{
    autoclose int own_parent = fcntl(parent, F_DUPFD_CLOEXEC, 0);

    *cgroup = CGROUP_NONE;
    /* Another run's sweep can take a group in the moment before it is locked. */
    for (int tries = 0; own_parent >= 0 && tries < CREATE_TRIES; tries++) {
        uint64_t unique;

        random_fill(&unique, sizeof(unique));
        snprintf(cgroup->name, sizeof(cgroup->name), PREFIX "%0*" PRIx64, UNIQUE_DIGITS, unique);
        /* The mode is private at first, so that no other user can take the lock. */
        if (mkdirat(parent, cgroup->name, 0700) < 0)
            return false;
        autoclose int folder = open_locked(parent, cgroup->name);
        if (folder >= 0 && faccessat(folder, "cgroup.procs", F_OK, AT_EACCESS) == 0 &&
            fchmod(folder, 0755) == 0) {
            cgroup->parent = take_fd(&own_parent);
            cgroup->folder = take_fd(&folder);
            return true;
        }
        int cause = errno;
        unlinkat(parent, cgroup->name, AT_REMOVEDIR);
        errno = cause;
    }
    return false;
}

static bool remove_tree(int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return true;
    if (errno != EBUSY || depth == MAX_DEPTH)
        return false;

    autodir DIR *folder = file_open_folder(parent, name);
    for (struct dirent *entry; folder && (entry = file_next_entry(folder));)
        if (entry->d_type == DT_DIR && !remove_tree(dirfd(folder), entry->d_name, depth + 1))
            return false;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool cgroup_remove(struct cgroup *cgroup)
{
    autoclose int parent = take_fd(&cgroup->parent);
    __attribute__((unused)) autoclose int lock = take_fd(&cgroup->folder);

    for (int tries = 1; parent >= 0 && !remove_tree(parent, cgroup->name, 0); tries++) {
        if (errno != EBUSY || tries == REMOVE_TRIES)
            return false;
        usleep(REMOVE_PAUSE_US);
    }
    return true;
}

static bool is_ours(const struct dirent *entry)
{
    const char *unique = string_after(entry->d_name, PREFIX);

    return entry->d_type == DT_DIR && unique &&
           strspn(unique, "0123456789abcdef") == UNIQUE_DIGITS && !unique[UNIQUE_DIGITS];
}

static bool is_deserted(int folder)
{
    autotext struct text events = {0};

    return file_read_exact(folder, "cgroup.events", 4096, &events) &&
           strstr(events.data, "populated 0");
}

void cgroup_sweep(int parent)
{
    autodir DIR *siblings = file_open_folder(parent, ".");

    for (struct dirent *entry; siblings && (entry = file_next_entry(siblings));) {
        autoclose int folder = is_ours(entry) ? open_locked(parent, entry->d_name) : -1;

        if (folder >= 0 && is_deserted(folder))
            remove_tree(parent, entry->d_name, 0);
    }
}
