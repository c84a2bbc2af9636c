/* SPDX-License-Identifier: MIT */
#include "supervisor/exec/exec_streams.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/report.h"

enum {
    STREAMS = 3,
    CHUNK = 1 << 16,
    LAST_CHUNKS = 16, /* no pipe of an ordinary user's holds more */
};

static struct stream {
    struct watch ours; /* our end of its pipe, if `ready` is set */
    int theirs;
    struct stat info;
} streams[STREAMS];
static bool failed;

static void give_up(struct watch *watch, const char *action)
{
    report_errno("cannot %s", action);
    failed = true;
    loop_close(watch);
}

/* A pipe with room takes PIPE_BUF bytes whole. */
static void on_room(struct watch *watch, uint32_t events)
{
    char bytes[PIPE_BUF];
    ssize_t length = read(STDIN_FILENO, bytes, sizeof(bytes));

    (void)events;
    if (length < 0 || !file_write_all(watch->fd, bytes, (size_t)length))
        give_up(watch, "read the command's input");
    else if (length == 0)
        loop_close(watch);
}

static bool copy_output(struct stream *stream)
{
    static char bytes[CHUNK];
    ssize_t length = read(stream->ours.fd, bytes, sizeof(bytes));

    if (length == 0)
        loop_close(&stream->ours);
    else if (length > 0 && !file_write_all((int)(stream - streams), bytes, (size_t)length))
        give_up(&stream->ours, "write the command's output");
    return length > 0 && stream->ours.fd >= 0;
}

static void on_output(struct watch *watch, uint32_t events)
{
    (void)events;
    copy_output(CONTAINER_OF(watch, struct stream, ours));
}

int exec_streams_lend(int fd)
{
    struct stream *stream = &streams[fd];
    const struct stream *output = &streams[STDOUT_FILENO];
    bool is_input = fd == STDIN_FILENO;
    int ends[2];

    if (fstat(fd, &stream->info) < 0)
        die_errno("cannot look at descriptor %d", fd);
    if (S_ISDIR(stream->info.st_mode))
        die_with_fix(error_of("descriptor %d is a folder", fd), "show it with `agentjail share`");
    if (S_ISFIFO(stream->info.st_mode) || S_ISSOCK(stream->info.st_mode))
        return fd;
    /* One pipe for both keeps their order. */
    if (fd == STDERR_FILENO && output->ours.ready && output->info.st_dev == stream->info.st_dev &&
        output->info.st_ino == stream->info.st_ino)
        return output->theirs;
    /* Opening /dev/stdout checks the pipe's mode, and root's box is another user. */
    if (pipe2(ends, O_CLOEXEC) < 0 || fchmod(ends[0], 0666) < 0 ||
        fcntl(ends[is_input], F_SETFL, O_NONBLOCK) < 0)
        die_errno("cannot make a pipe for descriptor %d", fd);
    stream->ours = (struct watch){.fd = ends[is_input], .ready = is_input ? on_room : on_output};
    stream->theirs = ends[!is_input];
    return stream->theirs;
}

void exec_streams_start(void)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        struct stream *stream = &streams[fd];

        if (!stream->ours.ready)
            continue;
        /* nohup leaves an input that is open only for writing. */
        if (fd == STDIN_FILENO && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
            loop_close(&stream->ours);
        else if (!loop_watch(&stream->ours, fd == STDIN_FILENO ? EPOLLOUT : EPOLLIN))
            die_errno("cannot wait for descriptor %d", fd);
        if (fd != STDIN_FILENO)
            release_fd(&stream->theirs);
    }
}

bool exec_streams_finish(void)
{
    int unread;

    /* What the command has not read is left in the file, for the caller's next command. */
    if (streams[STDIN_FILENO].ours.ready &&
        ioctl(streams[STDIN_FILENO].theirs, FIONREAD, &unread) == 0)
        lseek(STDIN_FILENO, -unread, SEEK_CUR);
    for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
        for (int i = 0; streams[fd].ours.ready && i < LAST_CHUNKS && copy_output(&streams[fd]); i++)
            continue;
    return !failed;
}
