/* SPDX-License-Identifier: MIT */
#include "host/install.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/report.h"
#include "config.h"

static char *own_path;

void install_set_executable(const char *path)
{
    own_path = xstrdup(path);
}

const char *install_executable(void)
{
    char path[PATH_MAX];

    if (own_path)
        return own_path;
    ssize_t length = readlink("/proc/self/exe", path, sizeof(path));
    if (length < 0)
        die_errno("cannot find agentjail's own executable through /proc/self/exe");
    return own_path = xstrndup(path, (size_t)length);
}

/* An installed tree has the configured shape, and the build tree the default one. */
static char *locate(const char *configured, const char *standard)
{
    const char *executable = install_executable();
    int folder = (int)(strrchr(executable, '/') - executable);
    autofree char *first = xasprintf("%.*s/%s/agentjail", folder, executable, configured);
    autofree char *second = xasprintf("%.*s/%s/agentjail", folder, executable, standard);
    char *path = realpath(first, NULL);

    if (!path && !(path = realpath(second, NULL)))
        die_with_fix(error_of("cannot find %s", first),
                     "install agentjail whole, with `make install`");
    return path;
}

const char *install_helpers(void)
{
    static char *path;

    return path ? path : (path = locate(LIBEXEC_FROM_BIN, "../libexec"));
}

const char *install_data(void)
{
    static char *path;

    return path ? path : (path = locate(DATA_FROM_BIN, "../share"));
}

int install_try_helper(const char *name)
{
    autofree char *path = xasprintf("%s/%s", install_helpers(), name);

    return open(path, O_PATH | O_CLOEXEC);
}

int install_open_helper(const char *name)
{
    int fd = install_try_helper(name);

    if (fd < 0)
        die_errno("cannot open %s/%s", install_helpers(), name);
    return fd;
}
