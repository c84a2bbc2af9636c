/* SPDX-License-Identifier: MIT */
#include "host/shim.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/host.h"

bool shim_is_at(const char *path)
{
    char start[sizeof(SHIM_START)] = "";
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);

    return fd >= 0 && pread(fd, start, sizeof(start) - 1, 0) > 0 && string_equal(start, SHIM_START);
}

static bool is_program(const char *path)
{
    return !path_stalls(path) && access(path, X_OK) == 0 && !path_is_folder(path);
}

char *shim_search(const char *name, bool with_shims)
{
    vec_each (folder, host_search_path()) {
        autofree char *path = path_join(*folder, name);
        autofree char *moved = xasprintf("%s" SHIM_MOVED, path);

        if (**folder != '/' || !is_program(path))
            continue;
        if (with_shims || !shim_is_at(path))
            return take_memory(&path);
        if (is_program(moved))
            return take_memory(&moved);
    }
    return NULL;
}
