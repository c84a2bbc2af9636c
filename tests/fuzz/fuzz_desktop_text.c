/* SPDX-License-Identifier: MIT */
/* An address from a box, or pasted text. What is accepted is printable, or an absolute path. */
#include <string.h>

#include "supervisor/desktop/image_paths.h"
#include "supervisor/desktop/web_address.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    strings paths = image_paths_in(text, "/home");
    struct web_address address;
    struct error error;

    require(paths.count <= IMAGE_PATHS_MAX);
    vec_each (path, &paths)
        require(**path == '/' && !strpbrk(*path, "\033\r\n"));
    strings_free(&paths);
    if (web_address_parse(text, &address, &error)) {
        require(fuzz_is_printable(text) && strncasecmp(text, "http", 4) == 0);
        require(*address.host && !strpbrk(address.host, "@/%") && address.port > 0);
    }
    return 0;
}
