/* SPDX-License-Identifier: MIT */
#include "init/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "base/report.h"

/* execvp() also says ENOENT for a missing interpreter, and EACCES for a closed folder on PATH. */
static bool exists(const char *name)
{
    autofree char *folders = xstrdup(getenv("PATH") ?: "");

    if (strchr(name, '/'))
        return access(name, F_OK) == 0;
    for (char *rest = folders, *folder; *name && (folder = strsep(&rest, ":"));) {
        autofree char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

void command_exec(const char *folder, char **argv, char **environment)
{
    if (chdir(folder) < 0)
        die_errno("cannot enter %s in the box", folder);
    environ = environment;
    process_reset_signals();
    execvp(argv[0], argv);

    int cause = errno;
    if (!exists(argv[0])) {
        report("%s: command not found in the box", argv[0]);
        _exit(EXIT_NOT_FOUND);
    }
    report("cannot execute %s: %s", argv[0],
           cause == ENOENT ? "its interpreter is not in the box" : strerror(cause));
    _exit(EXIT_CANNOT_EXECUTE);
}
