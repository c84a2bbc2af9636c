/* SPDX-License-Identifier: MIT */
#include "base/path_text.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    KEY_PIECE = 200,
};

/* Returns the new end. It grows by at most one byte more than `path` has. */
static char *add_components(char *end, const char *path)
{
    while (*path) {
        if (*path == '/' || (*path == '.' && (!path[1] || path[1] == '/'))) {
            path++;
            continue;
        }
        *end++ = '/';
        while (*path && *path != '/')
            *end++ = *path++;
    }
    return end;
}

char *path_join(const char *folder, const char *path)
{
    const char *base = *path == '/' ? "" : folder;
    char *joined = xrealloc(NULL, strlen(base) + strlen(path) + sizeof("//"), 1);
    char *end = add_components(add_components(joined, base), path);

    if (end == joined)
        *end++ = '/';
    *end = '\0';
    return joined;
}

char *path_absolute(const char *path)
{
    autofree char *folder = *path == '/' ? NULL : getcwd(NULL, 0);

    /* If the current folder is gone, nothing is beneath it. */
    return path_join(folder ?: "/proc/self/cwd", path);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    return !slash || slash == path ? xstrdup("/") : xstrndup(path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool path_within(const char *path, const char *folder)
{
    size_t same = 0;

    /* A plan asks this thousands of times, of paths that mostly differ at once. */
    while (folder[same] && folder[same] == path[same])
        same++;
    return !folder[same] && (!path[same] || path[same] == '/' || string_equal(folder, "/"));
}

const char *path_relative(const char *path, const char *folder)
{
    const char *rest = path + strlen(folder);

    rest += *rest == '/';
    return *rest ? rest : ".";
}

char *path_as_key(const char *path)
{
    struct text key = {0};
    size_t piece_start = 0;

    for (; *path; path++) {
        if (key.length - piece_start >= KEY_PIECE) {
            text_add(&key, "%/%");
            piece_start = key.length;
        }
        if (*path == '/' || *path == '%' || (unsigned char)*path < ' ')
            text_printf(&key, "%%%02X", (unsigned char)*path);
        else
            text_add_bytes(&key, path, 1);
    }
    return text_take(&key);
}
