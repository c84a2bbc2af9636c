#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"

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

static bool is_trusted_program(const char *path, unsigned depth, struct error *error)
{
    char line[MAX_FIRST_LINE + 1] = "";

    if (!host_trusts(path, HOST_TRUSTED, error))
        return false;
    autoclose int fd = host_open(path, O_RDONLY, HOST_ANY);
    if (depth == MAX_INTERPRETERS || pread(fd, line, MAX_FIRST_LINE, 0) < 0 ||
        !string_after(line, "#!"))
        return true;
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return is_trusted_program(interpreter, depth + 1, error);
}

char *host_find_program(const char *name, struct error *error)
{
    static const char *const system[] = {"/usr/bin", "/bin"};
    const strings *folders = host_search_path();

    if (error)
        *error->text = '\0';
    for (size_t i = 0; i < folders->count + ARRAY_LEN(system); i++) {
        const char *folder = i < folders->count ? folders->items[i] : system[i - folders->count];
        autofree char *path = path_join(folder, name);

        if (*folder == '/' && access(path, X_OK) == 0 && !path_is_folder(path) &&
            is_trusted_program(path, 0, error && !*error->text ? error : NULL))
            return take_memory(&path);
    }
    return NULL;
}
