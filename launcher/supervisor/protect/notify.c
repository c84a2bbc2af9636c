/* SPDX-License-Identifier: MIT */
/*
 * Closing an inotify descriptor waits for the kernel's readers, which would nearly double a short
 * run. dnotify has no such wait, but holds a descriptor for each folder and may be configured out.
 * So dnotify comes first, then inotify, and a timer once the user's inotify limits are used up.
 */
#include "supervisor/protect/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/signals.h"
#include "base/text.h"
#include "host/host.h"

enum {
    MAX_DESCRIPTORS = 64,
    POLL_MS = 50,
};

static struct {
    VEC(notify_listener *) listeners;
    VEC(struct stat) held; /* their descriptors stay open, so no inode number is reused */
    struct watch inotify;
    int newest;
    struct timer poll;
} notify = {.inotify.fd = -1};

static void call_listeners(void)
{
    vec_each (listener, &notify.listeners)
        (*listener)();
}

static void on_signal(int signal)
{
    (void)signal;
    call_listeners();
}

static void on_events(struct watch *watch, uint32_t events)
{
    char discarded[4096];

    (void)events;
    (void)!read(watch->fd, discarded, sizeof(discarded));
    call_listeners();
}

static void on_poll(struct timer *timer)
{
    loop_after(timer, POLL_MS);
    call_listeners();
}

void notify_start(notify_listener *changed)
{
    if (notify.listeners.count == 0)
        signals_handle(SIGIO, on_signal);
    vec_push(&notify.listeners, changed);
    notify.inotify.ready = on_events;
}

bool notify_once(int *fd, int dir, const char *path)
{
    autofree char *folder = xstrdup(path);

    release_fd(fd);
    for (char *slash = folder; *fd < 0 && slash;) {
        slash = strrchr(folder, '/');
        *(slash ? slash : folder) = '\0';
        *fd = file_open_exact(dir, *folder ? folder : ".", O_RDONLY | O_DIRECTORY, 0);
    }
    return fcntl(*fd, F_NOTIFY, DN_CREATE | DN_MODIFY | DN_DELETE | DN_RENAME) == 0;
}

static bool use_dnotify(const char *folder)
{
    struct stat info;

    if (notify.held.count >= MAX_DESCRIPTORS)
        return false;
    autoclose int fd = host_open(folder, O_RDONLY | O_DIRECTORY, HOST_ANY);
    if (fd < 0 || fstat(fd, &info) < 0 ||
        fcntl(fd, F_NOTIFY, DN_CREATE | DN_DELETE | DN_MULTISHOT) < 0)
        return false;
    vec_push(&notify.held, info);
    take_fd(&fd);
    return true;
}

static bool use_inotify(const char *folder)
{
    if (notify.inotify.fd < 0) {
        notify.inotify.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (notify.inotify.fd >= 0 && !loop_watch(&notify.inotify, EPOLLIN))
            loop_close(&notify.inotify);
    }
    int number = inotify_add_watch(notify.inotify.fd, folder, IN_CREATE | IN_DELETE | IN_MOVE);
    if (number < 0 && errno != ENOENT && !notify.poll.fire) {
        notify.poll.fire = on_poll;
        loop_after(&notify.poll, POLL_MS);
    }
    if (number <= notify.newest)
        return number < 0 && errno == ENOENT;
    notify.newest = number;
    return true;
}

bool notify_above(const char *path)
{
    autofree char *folder = path_parent(path);
    struct stat info;

    if (stat(folder, &info) < 0 || !S_ISDIR(info.st_mode))
        return !string_equal(folder, "/") && notify_above(folder);
    vec_each (held, &notify.held)
        if (held->st_dev == info.st_dev && held->st_ino == info.st_ino)
            return false;
    return use_dnotify(folder) || use_inotify(folder);
}
