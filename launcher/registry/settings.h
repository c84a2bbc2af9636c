/* Package managers' configuration files. The parsers take what they can, and never fail. */
#pragma once

#include "base/settings.h"

enum settings_dialect {
    SETTINGS_FLAT,  /* KEY=VALUE lines, as npm's and Go's; a key may hold a colon */
    SETTINGS_INI,   /* Python's: "section.key", ":" for "=", and indented continuations */
    SETTINGS_TOML,  /* "table.key" */
    SETTINGS_NETRC, /* "HOST login" and "HOST password" */
    SETTINGS_XML,   /* each leaf's text as "parent.leaf"; and "parent", with "", where one opens */
};

void settings_parse(const char *text, enum settings_dialect dialect, settings *list);
