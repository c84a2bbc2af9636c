#include "gateway/pipe_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    /* Pipes count against a quota that all of the user's programs share, 64 MiB by default. */
    MAX_CONDUITS = 4,
};

static struct conduit *idle;
static unsigned count;

struct conduit *conduit_borrow(void)
{
    struct conduit *conduit = idle;

    if (conduit) {
        idle = conduit->next;
        return conduit;
    }
    if (count == MAX_CONDUITS)
        return NULL;
    conduit = xcalloc(1, sizeof(*conduit));
    if (pipe2(conduit->fds, O_NONBLOCK | O_CLOEXEC) < 0) {
        free(conduit);
        return NULL;
    }
    /* Past the quota the pipe stays small, which is only slower. */
    fcntl(conduit->fds[0], F_SETPIPE_SZ, CONDUIT_SIZE);
    count++;
    return conduit;
}

void conduit_return(struct conduit *conduit)
{
    conduit->next = idle;
    idle = conduit;
}

void conduit_destroy(struct conduit *conduit)
{
    release_fd(&conduit->fds[0]);
    release_fd(&conduit->fds[1]);
    free(conduit);
    count--;
}

void conduit_forget_all(void)
{
    idle = NULL;
    count = 0;
}
