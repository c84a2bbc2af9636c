/* SPDX-License-Identifier: MIT */
/* A small pool of pipes for splice(). A connection borrows one only while it has bytes in it. */
#pragma once

enum {
    PIPE_POOL_SIZE = 512 * 1024,
};

struct pooled_pipe {
    int fds[2];
    struct pooled_pipe *next; /* private */
};

/* An empty pipe, or NULL if none can be had. */
struct pooled_pipe *pipe_pool_borrow(void);
/* Takes back an empty pipe. */
void pipe_pool_return(struct pooled_pipe *pooled_pipe);
/* Takes back a pipe with whatever is in it. */
void pipe_pool_destroy(struct pooled_pipe *pooled_pipe);
/* For a forked child that has closed them all. */
void pipe_pool_forget_all(void);
