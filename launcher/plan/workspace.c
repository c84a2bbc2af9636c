/* SPDX-License-Identifier: MIT */
#include "plan/workspace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "base/work_tree.h"
#include "host/container.h"
#include "host/places.h"

#define FIX "run it in a project's folder, or name one with --workspace DIR"

static char *current_folder(void)
{
    char *folder = getcwd(NULL, 0);

    if (!folder && errno == ENOENT)
        die_with_fix(error_of("the current folder has been deleted"),
                     "change to one that exists, such as the project's top folder");
    if (!folder || *folder != '/')
        die_errno("cannot tell the current folder");
    return folder;
}

char *workspace_find(const char *named)
{
    autofree char *folder = current_folder();

    if (named) {
        autofree char *path = path_join(folder, named);
        return path_canonical(path);
    }
    char *found = work_tree_around(folder);
    if (!found)
        die_errno("cannot use the current folder %s", folder);
    return found;
}

char *workspace_default(void)
{
    autofree char *found = workspace_find(NULL);

    return path_within(places_real_home(), found) ? current_folder() : take_memory(&found);
}

void workspace_check(const char *workspace)
{
    /* These hold the system, or other programs' sockets. */
    static const char *const shared[] = {"/tmp", "/var/tmp", "/run", "/dev/shm", "/etc", "/usr"};
    static const char *const kernel[] = {"/proc", "/sys"};
    bool unfit = string_equal(workspace, getenv("XDG_RUNTIME_DIR") ?: "");

    if (string_equal(workspace, places_real_home()))
        die_with_fix(error_of("the workspace would be your whole home"), "%s",
                     container_is_podman() ? "Podman makes the working folder the home of a uid "
                                             "with no account, so add -e HOME=/tmp/home; or\n" FIX
                                           : FIX);
    if (path_within(places_real_home(), workspace))
        die_with_fix(error_of("the workspace would be %s, which takes in your home", workspace),
                     FIX);
    for (size_t i = 0; i < ARRAY_LEN(shared); i++)
        unfit |= path_within(shared[i], workspace);
    for (size_t i = 0; i < ARRAY_LEN(kernel); i++)
        unfit |= path_within(workspace, kernel[i]);
    if (unfit)
        die_with_fix(
            error_of("the workspace would be %s, which all of the system shares", workspace), FIX);
}
