/* SPDX-License-Identifier: MIT */
/* A configuration file. A token on a line of its own never survives, and YAML is read in bounds. */
#include <string.h>

#include "formats/yaml.h"
#include "registry/scrub.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "\x01made-up-token\x01"

static char *copy(const char *value)
{
    return xstrdup(value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text file = {0};
    autotext struct text out = {0};
    autosettings settings list = {0};
    struct scrub scrub = {.expand = copy};

    text_add_bytes(&file, data, size);
    yaml_parse(text_string(&file), &list);
    vec_each (setting, &list)
        require(strlen(setting->key) <= SETTINGS_MAX_KEY);

    autofree char *variable = scrub_variable(&scrub, "A", text_string(&file));
    require(variable != NULL);
    if (!strchr(text_string(&file), *TOKEN)) {
        autofree char *whole = xasprintf("%s\n" TOKEN "\n", text_string(&file));

        settings_add(&scrub.known, TOKEN, "placeholder");
        scrub_file(&scrub, whole, &out);
        require(!strstr(text_string(&out), TOKEN));
    }
    settings_free(&scrub.known);
    strings_free(&scrub.withheld);
    return 0;
}
