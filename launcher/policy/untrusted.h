/* SPDX-License-Identifier: MIT */
/*
 * Has the scanner parse the files that a box may have written. The first call starts it, and later
 * calls share it. Each dies, naming the file, if the scanner fails.
 */
#pragma once

#include "proto/settings_proto.h"

/* Appends an agent's settings to `list`. False if they are not valid. */
bool untrusted_settings(struct settings_request request, const char *name, settings *list);
/* As syntax_parse(), with the file's name and line in the error. */
bool untrusted_policy(const struct text *contents, const char *name, syntax_lines *lines,
                      struct error *error);
/* Ends the scanner, if there is one. */
void untrusted_close(void);
