/* SPDX-License-Identifier: MIT */
/* The paths of URLs. A normalised one is printable, has no dot segment, and stays as it is. */
#include <string.h>

#include "base/urlpath.h"
#include "tests/fuzz/fuzz.h"

static void require_normal(const struct text *path)
{
    autotext struct text again = {0};

    require(path->data[0] == '/' && fuzz_is_printable(path->data));
    require(!strstr(path->data, "/../") && !strstr(path->data, "/./"));
    require(!urlpath_normalize(path->data, path->length, &again));
    require(string_equal(again.data, path->data));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text path = {0};
    autotext struct text loosened = {0};

    if (size == 0 || data[0] != '/')
        return 0;
    urlpath_normalize((const char *)data, size, &path);
    require_normal(&path);
    if (urlpath_loosen(path.data, &loosened))
        require(fuzz_is_printable(loosened.data) && !strstr(loosened.data, "//"));
    return 0;
}
