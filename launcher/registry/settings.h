/* Package managers' configuration files. Pure. */
#pragma once

#include "base/report.h"
#include "base/settings.h"

enum settings_dialect {
    SETTINGS_FLAT,  /* KEY=VALUE lines, as npm's and Go's; a key may hold a colon */
    SETTINGS_INI,   /* Python's: "section.key", ":" for "=", and indented continuations */
    SETTINGS_TOML,  /* "table.key" */
    SETTINGS_NETRC, /* "HOST login" and "HOST password" */
    SETTINGS_XML,   /* each leaf's text as "parent.leaf"; and "parent", with "", where one opens */
};

/* Appends to `list`. Only XML can fail; in the other dialects, a line that is bad is skipped. */
bool settings_parse(const struct text *file, enum settings_dialect dialect, settings *list,
                    struct error *error);
