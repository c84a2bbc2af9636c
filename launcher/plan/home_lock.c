/* SPDX-License-Identifier: MIT */
/* A POSIX lock, since it changes its mode atomically, and no child that outlives us inherits it. */
#include "plan/home_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "host/host.h"
#include "host/places.h"

enum {
    RETRY_US = 2000,
    MAX_RETRIES = 2500, /* the first box may have been suspended as it started */
};

static int lock = -1;
static bool shared;

/* False only if another process stands in the way. A file system may have no locks at all. */
static bool set_lock(short type)
{
    return fcntl(lock, F_SETLK, &(struct flock){.l_type = type}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

void home_lock_take(const struct policy *policy)
{
    autofree char *state = places_workspace_state(policy->workspace);
    autofree char *path = xasprintf("%s/home-%s.lock", state, policy->profile ?: "none");

    lock = host_open(path, O_RDWR | O_CREAT, HOST_CONTAINED);
    if (lock < 0)
        die_errno("cannot open %s", path);
    for (unsigned retries = 0; retries < MAX_RETRIES; retries++) {
        shared = !set_lock(F_WRLCK);
        if (!shared || set_lock(F_RDLCK))
            return;
        usleep(RETRY_US);
    }
}

void home_lock_share(void)
{
    if (lock >= 0)
        set_lock(F_RDLCK);
}

void home_lock_leave(void)
{
    home_lock_share();
    shared = false;
}

bool home_lock_is_shared(void)
{
    return shared;
}
