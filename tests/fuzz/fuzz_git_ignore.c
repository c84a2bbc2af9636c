/* SPDX-License-Identifier: MIT */
/* A pattern, a line break and a path. The search must enter every folder above a match. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/git/git_ignore.h"
#include "tests/fuzz/fuzz.h"

enum {
    LONGEST = 200,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup(size ? (const char *)data : "", size < LONGEST ? size : LONGEST);
    char *path = text;
    struct git_ignore pattern = git_ignore_parse(strsep(&path, "\n"));

    if (path && git_ignore_matches(&pattern, path, true)) {
        for (char *slash; (slash = strrchr(path, '/'));) {
            *slash = '\0';
            require(git_ignore_reaches_into(&pattern, path));
        }
    }
    free(pattern.glob);
    return 0;
}
