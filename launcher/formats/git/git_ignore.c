/* SPDX-License-Identifier: MIT */
#include "formats/git/git_ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "formats/git/git_config.h"

struct git_ignore git_ignore_parse(const char *pattern)
{
    struct git_ignore parsed = {.negated = *pattern == '!'};
    const char *start = pattern + parsed.negated;
    size_t length = strlen(start);

    while (length > 0 && start[length - 1] == ' ' && (length < 2 || start[length - 2] != '\\'))
        length--;
    parsed.folders_only = length > 0 && start[length - 1] == '/';
    length -= parsed.folders_only;
    parsed.anchored = memchr(start, '/', length) != NULL;
    /* git matches nothing for "./name", but whoever types that means the name at the top. */
    size_t lead = !parsed.anchored ? 0 : string_after(start, "./") ? 2 : *start == '/';
    parsed.glob = xstrndup(start + lead, length - lead);
    return parsed;
}

bool git_ignore_matches(const struct git_ignore *pattern, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');

    if (pattern->folders_only && !is_folder)
        return false;
    return pattern->anchored ? git_glob(pattern->glob, path, false)
                             : fnmatch(pattern->glob, slash ? slash + 1 : path, 0) == 0;
}

bool git_ignore_reaches_into(const struct git_ignore *pattern, const char *folder)
{
    autofree char *glob = xstrdup(pattern->glob);
    autofree char *path = xstrdup(folder);
    char *globs = glob;
    char *names = path;

    while (pattern->anchored && names) {
        const char *wanted = strsep(&globs, "/");

        if (string_equal(wanted, "**"))
            return true;
        if (!globs || fnmatch(wanted, strsep(&names, "/"), 0) != 0)
            return false;
    }
    return true;
}
