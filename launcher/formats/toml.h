/* Reads TOML into dotted keys with text values. Pure. */
#pragma once

#include "base/settings.h"

/* Arrays are left out. A line that is not TOML is skipped, so this never fails. */
void toml_parse(const char *text, settings *list);
