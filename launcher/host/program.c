/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "host/host.h"
#include "host/shim.h"

enum {
    /* The kernel's limits on a "#!" line, and on interpreters that are scripts themselves. */
    MAX_FIRST_LINE = 256,
    MAX_INTERPRETERS = 5,
};

const strings *host_search_path(void)
{
    static strings folders;

    if (folders.count == 0) {
        autofree char *list = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
        for (char *rest = list; rest;)
            vec_push(&folders, xstrdup(strsep(&rest, ":")));
    }
    return &folders;
}

static bool is_program(const char *path)
{
    return !path_stalls(path) && access(path, X_OK) == 0 && !path_is_folder(path);
}

static bool is_trusted_command(const char *name, unsigned depth, struct error *error);

static bool is_trusted_program(const char *path, unsigned depth, struct error *error)
{
    char line[MAX_FIRST_LINE + 1] = "";
    char *rest;

    if (!host_trusts(path, HOST_TRUSTED, error))
        return false;
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);
    if (depth == MAX_INTERPRETERS || pread(fd, line, MAX_FIRST_LINE, 0) < 0 ||
        !string_after(line, "#!"))
        return true;
    line[strcspn(line, "\n")] = '\0';
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && !is_trusted_program(word, depth + 1, error))
        return false;
    if (!word || !string_equal(path_name(word), "env"))
        return true;
    do
        word = strtok_r(NULL, " \t", &rest);
    while (word && (*word == '-' || strchr(word, '=')));
    return !word || is_trusted_command(word, depth + 1, error);
}

static bool is_trusted_command(const char *name, unsigned depth, struct error *error)
{
    vec_each (folder, host_search_path()) {
        autofree char *path = path_join(*folder, name);

        if (**folder == '/' && is_program(path) && host_trusts(*folder, HOST_TRUSTED, NULL))
            return is_trusted_program(path, depth, error);
    }
    return true;
}

bool host_trusts_command(const char *name, struct error *error)
{
    return is_trusted_command(name, 0, error);
}

char *host_find_program(const char *name, struct error *error)
{
    static const char *const system[] = {"/usr/bin", "/bin"};
    const strings *folders = host_search_path();

    if (error)
        *error->what = '\0';
    for (size_t i = 0; i < folders->count + ARRAY_LEN(system); i++) {
        const char *folder = i < folders->count ? folders->items[i] : system[i - folders->count];
        autofree char *path = path_join(folder, name);

        if (*folder == '/' && is_program(path) && !shim_is_at(path) &&
            is_trusted_program(path, 0, error && !*error->what ? error : NULL))
            return take_memory(&path);
    }
    return NULL;
}
