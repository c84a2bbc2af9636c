/* SPDX-License-Identifier: MIT */
/* Package managers' configuration, in each dialect. The last setting is always found. */
#include "registry/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text file = {0};
    struct error error;

    text_add_bytes(&file, data, size);
    for (enum settings_dialect dialect = SETTINGS_FLAT; dialect <= SETTINGS_XML; dialect++) {
        autosettings settings list = {0};

        if (!settings_parse(&file, dialect, &list, &error))
            require(dialect == SETTINGS_XML && list.count == 0 &&
                    string_after(error.what, "line "));
        if (list.count > 0) {
            const struct setting *last = &list.items[list.count - 1];
            require(settings_get(&list, "%s", last->key) == last->value);
        }
    }
    return 0;
}
