/* Parses an agent's settings into dotted keys with text values. Lists are left out. */
#pragma once

#include "tools/registry/settings.h"

enum agent_format {
    AGENT_JSON,
    AGENT_JSONC, /* JSON with comments */
    AGENT_TOML,
};

/* False if JSON is not a valid object. Of TOML, it takes what it can. The function is pure. */
bool agent_settings_parse(const char *text, enum agent_format format, settings *list);
