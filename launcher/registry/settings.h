/* SPDX-License-Identifier: MIT */
/* Package managers' configuration files. Pure. */
#pragma once

#include "base/report.h"
#include "base/settings.h"

enum settings_dialect {
    SETTINGS_FLAT,        /* KEY=VALUE lines, as npm's and Go's; a key may hold a colon */
    SETTINGS_INI,         /* Python's: "section.key", ":" for "=", and indented continuations */
    SETTINGS_TOML,        /* "table.key" */
    SETTINGS_TOML_ARRAYS, /* with "key.0" for an item too */
    SETTINGS_PROPERTIES,  /* Java's; \uXXXX stays as it is written */
    SETTINGS_NETRC,       /* "HOST login" and "HOST password"; the default entry's HOST is "*" */
    SETTINGS_XML, /* each leaf's text as "parent.leaf"; and "parent", with "", where one opens */
};

/* Appends to `list`. Only XML can fail; in the other dialects, a line that is bad is skipped. */
bool settings_parse(const struct text *file, enum settings_dialect dialect, settings *list,
                    struct error *error);
