/* SPDX-License-Identifier: MIT */
/*
 * Reads and writes that never block, on a descriptor that the caller and the box may share.
 * O_NONBLOCK cannot be left on such a descriptor, because they would see it too.
 */
#pragma once

#include <sys/types.h>

struct nonblocking {
    int fd;
    enum {
        NONBLOCKING_PLAIN,    /* a file, or a terminal that was opened again with O_NONBLOCK */
        NONBLOCKING_PIPE,     /* a pipe that was opened again */
        NONBLOCKING_SOCKET,   /* takes MSG_DONTWAIT */
        NONBLOCKING_BORROWED, /* could not be opened again, so O_NONBLOCK is set for each call */
    } kind;
};

/* A stream with a new descriptor for the same file as `fd`. That is -1, with errno, on failure. */
struct nonblocking nonblocking_open(int fd);
/* The controlling terminal, likewise. */
struct nonblocking nonblocking_open_terminal(void);
ssize_t nonblocking_read(struct nonblocking stream, void *bytes, size_t size);
/* To a pipe it writes whole lines where it can, so that other writers do not split them. */
ssize_t nonblocking_write(struct nonblocking stream, const char *bytes, size_t length);
