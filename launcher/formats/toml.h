/* SPDX-License-Identifier: MIT */
/* Reads TOML into dotted keys with text values, and writes it back. Pure. */
#pragma once

#include "base/settings.h"

/* Arrays are left out. A line that is not TOML is skipped, so this never fails. */
void toml_parse(const char *text, settings *list);
/* With arrays: "KEY.0" is the first item, and the first [[TABLE]] is "TABLE.0". */
void toml_parse_all(const char *text, settings *list);
/*
 * Appends `text` with the values of `edited`, a list that toml_parse_all() made of it. Comments,
 * and what is not TOML, are not copied, since they may hold credentials. A bad line stays bad.
 */
void toml_rewrite(const char *text, const settings *edited, struct text *out);
