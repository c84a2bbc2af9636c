/* SPDX-License-Identifier: MIT */
#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    WRITER_SECONDS = 10,
};

/* On an empty pipe, tee() fails with EAGAIN if there is a writer, and returns 0 if not. */
static bool has_writer(int fd)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    bool found = tee(fd, ends[1], 1, SPLICE_F_NONBLOCK) != 0;
    close(ends[0]);
    close(ends[1]);
    return found;
}

bool input_await(int fd, struct error *error)
{
    /* A FIFO does not hang up before it has had a writer. */
    int ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, WRITER_SECONDS * 1000);

    if (ready == 0 && !has_writer(fd))
        return error_set_with_fix(
            error, error_of("it is a pipe, and no writer opened it in %d s", WRITER_SECONDS),
            "start the writer first, or use a regular file");
    return (ready >= 0 && fcntl(fd, F_SETFL, 0) == 0) || error_set(error, "%s", strerror(errno));
}

bool input_read(int fd, size_t limit, struct text *out, struct error *error)
{
    if (fd >= 0 && !input_await(fd, error))
        return false;
    if (fd >= 0 && file_read_fd(fd, limit, out))
        return true;
    return errno == EFBIG ? error_set(error, "it may be %zu MiB at most", limit >> 20)
                          : error_set(error, "%s", strerror(errno));
}
