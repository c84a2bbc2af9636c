/* SPDX-License-Identifier: MIT */
/*
 * Parses an agent's settings. Pure. Only the scanner calls these, since a box may write the text.
 */
#pragma once

#include "base/settings.h"

/*
 * Appends dotted keys with text values. Of an array it takes only the objects, as "KEY.0.NAME".
 * With `comments`, trailing commas are valid too. False if it is no JSON object.
 */
bool agent_settings_json(const char *text, bool comments, settings *list);
/* Appends, as values with empty keys, the first `most` words that look like a file's name. */
void agent_settings_paths(const char *text, size_t most, settings *list);
/* Replaces the comments in JSON by spaces. */
void agent_settings_blank_comments(char *at);
/* The same for each comma after a last item, once the comments are gone. */
void agent_settings_blank_commas(char *at);
