/* SPDX-License-Identifier: MIT */
/* What misread.c asks about one line. */
#pragma once

#include "policy/policy.h"

enum misreading {
    MISREAD_NOT,
    MISREAD_HARMLESS,
    MISREAD_UNPROTECTED, /* the line seems to protect something, and does not */
};

/* For any result but MISREAD_NOT, these put the fault and its fix in `hint`. */
enum misreading misread_path(const struct policy *policy, const struct line *line,
                             struct error *hint);
enum misreading misread_glob(const struct line *line, struct error *hint);
enum misreading misread_rules(const struct policy *policy, const struct line *line,
                              struct error *hint);

/* Whether `word` is in a list such as " a b ", in any letter case. */
bool misread_is_among(const char *word, const char *list);

/* Words that would take something out of a list, if the list were a sentence. */
#define MISREAD_EXCEPTIONS " except excluding exclude but not without minus unless deny block "
#define MISREAD_NOTHING " none nothing no false off "
#define MISREAD_EVERYTHING " all any everything yes true on default defaults "
