/* Package managers' configuration, in each dialect. The last setting is always found. */
#include "registry/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);

    for (enum settings_dialect dialect = SETTINGS_FLAT; dialect <= SETTINGS_XML; dialect++) {
        autosettings settings list = {0};

        settings_parse(text, dialect, &list);
        if (list.count > 0) {
            const struct setting *last = &list.items[list.count - 1];
            require(settings_get(&list, "%s", last->key) == last->value);
        }
    }
    return 0;
}
