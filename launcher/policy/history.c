/* SPDX-License-Identifier: MIT */
#include "policy/history.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"

enum {
    READING = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
    RUN_DIGITS = 12,
    SECONDS_PER_DAY = 86400,
    SWEEP_SECONDS = 3600,
    MOST_REMOVALS = 200, /* in one start; the next goes on */
};

const char *history_folder(void)
{
    static char *folder;

    return folder ? folder : (folder = path_join(places_state(), "logs"));
}

static int open_entry(const char *run, const char *suffix, int flags)
{
    autofree char *path = xasprintf("%s/%s%s", history_folder(), run, suffix);

    return host_open(path, flags, HOST_CONTAINED);
}

static int add_link(const struct policy *policy, const char *run)
{
    int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    autoclose int folder = host_make_folder(history_folder());
    int fd = folder < 0 ? -1 : open_entry(run, HISTORY_LINK, flags);
    autotext struct text line = {0};
    struct timespec now;
    struct stat info;

    if (fd < 0)
        return -1;
    bool is_file = lstat(policy->log, &info) == 0 && S_ISREG(info.st_mode);
    clock_gettime(CLOCK_REALTIME, &now);
    text_printf(&line, "{\"format\":%d,\"run\":\"%s\",\"started\":%" PRIu64 ",\"workspace\":",
                HISTORY_FORMAT, run, (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000);
    text_add_json(&line, policy->workspace);
    text_add(&line, ",\"log\":");
    text_add_json(&line, is_file ? policy->log : NULL);
    text_add(&line, "}\n");
    file_write_all(fd, line.data, line.length);
    return fd;
}

void history_add_link(const struct policy *policy, const char *run)
{
    int fd = add_link(policy, run);

    release_fd(&fd);
}

static bool is_held(int fd)
{
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool history_is_running(const char *run)
{
    autoclose int log = open_entry(run, HISTORY_LOG, READING);
    autoclose int link = open_entry(run, HISTORY_LINK, READING);

    return is_held(log) || is_held(link);
}

/* A log that --log put in this folder, under whatever name, does not start with that name. */
static bool is_expired(int folder, const char *name, time_t oldest)
{
    char start[128] = "";
    struct stat info;

    if (strspn(name, "0123456789abcdef") != RUN_DIGITS ||
        (!string_equal(name + RUN_DIGITS, HISTORY_LOG) &&
         !string_equal(name + RUN_DIGITS, HISTORY_LINK)) ||
        fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(info.st_mode) ||
        info.st_mtime >= oldest)
        return false;

    autoclose int fd = file_open_exact(folder, name, READING, 0);
    if (fd < 0 || is_held(fd) || read(fd, start, sizeof(start) - 1) < 0)
        return false;
    return info.st_size == 0 || memmem(start, strlen(start), name, RUN_DIGITS);
}

/* False if there is more to remove. */
static bool sweep(time_t oldest)
{
    autodir DIR *folder = host_list(history_folder(), HOST_CONTAINED);
    unsigned removed = 0;

    for (struct dirent *entry; folder && (entry = file_next_entry(folder));)
        if (is_expired(dirfd(folder), entry->d_name, oldest) &&
            unlinkat(dirfd(folder), entry->d_name, 0) == 0 && ++removed == MOST_REMOVALS)
            return false;
    return true;
}

static void prune(unsigned days)
{
    autofree char *stamp = path_join(places_state(), "logs-pruned");
    time_t now = time(NULL);
    struct stat info;

    if (stat(stamp, &info) == 0 && info.st_mtime > now - SWEEP_SECONDS &&
        info.st_mtime < now + SWEEP_SECONDS)
        return;
    if (!sweep(now - (time_t)days * SECONDS_PER_DAY))
        return;
    autoclose int fd = host_open(stamp, O_WRONLY | O_CREAT | O_NOFOLLOW, HOST_CONTAINED);
    if (fd >= 0)
        futimens(fd, NULL);
}

void history_add(const struct policy *policy, const char *run)
{
    static int own;
    unsigned days = policy->keep_logs_days;

    own = policy->log ? add_link(policy, run) : open_entry(run, HISTORY_LOG, READING);
    if (own < 0)
        return;
    flock(own, LOCK_SH); /* is_held() takes its lock only for a moment */
    if (days != KEEP_LOGS_FOREVER)
        prune(days);
}
