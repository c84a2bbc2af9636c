#include "supervisor/writable.h"

#include <errno.h>
#include <fcntl.h>

bool writable_by_box(const struct policy *policy, const char *path)
{
    vec_each (shown, &policy->paths) {
        autofree char *folder = shown->kind == PATH_WRITE ? path_canonical(shown->path) : NULL;
        if (folder && path_within(path, folder))
            return true;
    }
    return path_within(path, policy->workspace);
}

const char *writable_link(const struct policy *policy, const struct path_walk *walk)
{
    vec_each (step, &walk->steps)
        if (step->target && writable_by_box(policy, step->path))
            return step->path;
    return NULL;
}

bool writable_is_open(int fd)
{
    return fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}
