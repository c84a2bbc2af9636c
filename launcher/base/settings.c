/* SPDX-License-Identifier: MIT */
#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

void settings_free(settings *list)
{
    vec_each (setting, list) {
        explicit_bzero(setting->value, strlen(setting->value));
        free(setting->key);
        free(setting->value);
    }
    free(list->items);
    *list = (settings){0};
}

bool settings_add(settings *list, const char *key, const char *value)
{
    if (list->count >= SETTINGS_MAX_COUNT || strnlen(key, SETTINGS_MAX_KEY) == SETTINGS_MAX_KEY)
        return false;
    vec_push(list, (struct setting){xstrdup(key), xstrdup(value)});
    return true;
}

const char *settings_get(const settings *list, const char *format, ...)
{
    autotext struct text key = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&key, format, args);
    va_end(args);
    for (size_t i = list->count; i-- > 0;)
        if (string_equal(list->items[i].key, text_string(&key)))
            return list->items[i].value;
    return NULL;
}
