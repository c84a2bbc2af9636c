/* SPDX-License-Identifier: MIT */
/* TOML, read with and without its arrays. Writing it back with new values must not fail. */
#include "formats/toml.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autosettings settings plain = {0};
    autosettings settings all = {0};
    autotext struct text out = {0};

    toml_parse(text, &plain);
    toml_parse_all(text, &all);
    require(plain.count <= all.count);
    if (all.count > 0)
        all.items[size % all.count].value[0] = '\0';
    toml_rewrite(text, &all, &out);
    require(out.data != NULL);
    return 0;
}
