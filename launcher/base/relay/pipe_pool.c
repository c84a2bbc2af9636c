/* SPDX-License-Identifier: MIT */
#include "base/relay/pipe_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    /* Pipes count against a quota that all of the user's programs share, 64 MiB by default. */
    MAX_PIPES = 4,
};

static struct pooled_pipe *idle;
static unsigned count;

struct pooled_pipe *pipe_pool_borrow(void)
{
    struct pooled_pipe *pooled_pipe = idle;

    if (pooled_pipe) {
        idle = pooled_pipe->next;
        return pooled_pipe;
    }
    if (count == MAX_PIPES)
        return NULL;
    pooled_pipe = xcalloc(1, sizeof(*pooled_pipe));
    if (pipe2(pooled_pipe->fds, O_NONBLOCK | O_CLOEXEC) < 0) {
        free(pooled_pipe);
        return NULL;
    }
    /* Past the quota the pipe stays small, which is only slower. */
    fcntl(pooled_pipe->fds[0], F_SETPIPE_SZ, PIPE_POOL_SIZE);
    count++;
    return pooled_pipe;
}

void pipe_pool_return(struct pooled_pipe *pooled_pipe)
{
    pooled_pipe->next = idle;
    idle = pooled_pipe;
}

void pipe_pool_destroy(struct pooled_pipe *pooled_pipe)
{
    release_fd(&pooled_pipe->fds[0]);
    release_fd(&pooled_pipe->fds[1]);
    free(pooled_pipe);
    count--;
}

void pipe_pool_forget_all(void)
{
    idle = NULL;
    count = 0;
}
