/* The policy lines that would have allowed what a run was refused, or reached only through "*". */
#pragma once

#include "tools/log/log_entry.h"

void log_suggest_add(const struct entry *entry);
/* Prints the lines, each once, and tells on stderr what no line should allow. */
void log_suggest_print(bool json);
