/* SPDX-License-Identifier: MIT */
/* A flat list of keys and values, as read from another program's configuration. */
#pragma once

#include "base/text.h"

enum {
    SETTINGS_MAX_COUNT = 50000,
    SETTINGS_MAX_KEY = 1024,
};

struct setting {
    char *key;
    char *value;
};

/* Empty when zeroed. The values may be secret, so they are wiped when they are freed. */
typedef VEC(struct setting) settings;

#define autosettings __attribute__((cleanup(settings_free)))
void settings_free(settings *list);

/* Appends copies. Past either limit it adds nothing and returns false. */
bool settings_add(settings *list, const char *key, const char *value);
/* The last value of a key, or NULL. */
const char *settings_get(const settings *list, const char *format, ...) PRINTF_LIKE(2, 3);
