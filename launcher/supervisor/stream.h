/*
 * Reads and writes that never block, on a descriptor that the caller and the box may share.
 * O_NONBLOCK cannot be left on such a descriptor, because they would see it too.
 */
#pragma once

#include <sys/types.h>

struct stream {
    int fd;
    enum {
        STREAM_PLAIN,    /* a file, or a terminal that was opened again with O_NONBLOCK */
        STREAM_PIPE,     /* a pipe that was opened again */
        STREAM_SOCKET,   /* takes MSG_DONTWAIT */
        STREAM_BORROWED, /* could not be opened again, so O_NONBLOCK is set for each call */
    } kind;
};

/* A stream with a new descriptor for the same file as `fd`. That is -1, with errno, on failure. */
struct stream stream_open(int fd);
/* The controlling terminal, likewise. */
struct stream stream_open_terminal(void);
ssize_t stream_read(struct stream stream, void *bytes, size_t size);
/* To a pipe it writes whole lines where it can, so that other writers do not split them. */
ssize_t stream_write(struct stream stream, const char *bytes, size_t length);
