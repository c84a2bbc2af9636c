/* SPDX-License-Identifier: MIT */
#include "tiers/gvisor/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "host/host.h"

enum {
    STREAMS = 3,
    CHUNK = 1 << 16,
    LAST_CHUNKS = 16, /* no pipe of an ordinary user's holds more */
};

static struct {
    struct stat info;
    int flags;
    int lent;
    int pipe;
} streams[STREAMS];

static bool is_output_file(int fd)
{
    return S_ISREG(streams[fd].info.st_mode) && (streams[fd].flags & O_ACCMODE) != O_RDONLY &&
           fd != STDIN_FILENO;
}

static int through_pipe(int fd)
{
    int ends[2];

    /* One pipe for both keeps their order. */
    if (fd == STDERR_FILENO && streams[STDOUT_FILENO].pipe >= 0 &&
        streams[STDOUT_FILENO].info.st_dev == streams[fd].info.st_dev &&
        streams[STDOUT_FILENO].info.st_ino == streams[fd].info.st_ino)
        return streams[STDOUT_FILENO].lent;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        die_errno("cannot make a pipe for descriptor %d", fd);
    streams[fd].pipe = ends[0];
    return ends[1];
}

/* A pipe that is opened afresh has flags of its own. */
static int reopened(int fd)
{
    autofree char *link = xasprintf("/proc/self/fd/%d", fd);
    int again = S_ISFIFO(streams[fd].info.st_mode)
                    ? host_open(link, streams[fd].flags & O_ACCMODE, HOST_ANY)
                    : -1;

    return again >= 0 ? again : fd;
}

void gvisor_streams_lend(struct guest_setup *setup, struct fdpass_fds *fds)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        streams[fd].pipe = -1;
        streams[fd].flags = fcntl(fd, F_GETFL);
        if (fstat(fd, &streams[fd].info) < 0)
            die_errno("cannot look at descriptor %d", fd);
        setup->is_terminal[fd] = isatty(fd);
        setup->offsets[fd] = -1;
        if (setup->is_terminal[fd])
            continue;
        streams[fd].lent = is_output_file(fd) ? through_pipe(fd) : reopened(fd);
        if (streams[fd].lent == fd && S_ISREG(streams[fd].info.st_mode))
            setup->offsets[fd] = lseek(fd, 0, SEEK_CUR);
        fds->fds[fds->count++] = streams[fd].lent;
    }
}

int gvisor_streams_pipe(int fd)
{
    return streams[fd].pipe;
}

bool gvisor_streams_pump(int fd)
{
    static char bytes[CHUNK];
    ssize_t length = streams[fd].pipe < 0 ? -1 : read(streams[fd].pipe, bytes, sizeof(bytes));

    if (length > 0 && !file_write_all(fd, bytes, (size_t)length))
        die_errno("cannot write the command's output");
    return length > 0;
}

void gvisor_streams_finish(void)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        for (int i = 0; i < LAST_CHUNKS && gvisor_streams_pump(fd); i++)
            continue;
        fcntl(fd, F_SETFL, streams[fd].flags);
    }
}
