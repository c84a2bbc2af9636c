/* Package managers' configuration files. The parsers take what they can, and never fail. */
#pragma once

#include "base/text.h"

struct setting {
    char *key;
    char *value;
};

/* Empty when zeroed. The values may be secret, so they are wiped when they are freed. */
typedef VEC(struct setting) settings;

#define autosettings __attribute__((cleanup(settings_free)))
void settings_free(settings *list);

enum settings_dialect {
    SETTINGS_FLAT,  /* KEY=VALUE lines, as npm's and Go's; a key may hold a colon */
    SETTINGS_INI,   /* Python's: "section.key", ":" for "=", and indented continuations */
    SETTINGS_TOML,  /* strings only, in tables or inline tables: "table.key" */
    SETTINGS_NETRC, /* "HOST login" and "HOST password" */
    SETTINGS_XML,   /* each leaf's text as "parent.leaf"; and "parent", with "", where one opens */
};

void settings_parse(const char *text, enum settings_dialect dialect, settings *list);
/* The last value of a key, or NULL. */
const char *settings_get(const settings *list, const char *format, ...) PRINTF_LIKE(2, 3);
