/* SPDX-License-Identifier: MIT */
/* The text of a policy file, split into keys and values, however it was typed or saved. Pure. */
#pragma once

#include "base/report.h"

#define SYNTAX_HARD_SPACE "\xc2\xa0"

enum {
    SYNTAX_MAX_FILE = 4 << 20,
};

struct syntax_line {
    unsigned number;
    char *key;   /* in lower case, with hyphens; empty if the whole line is a value */
    char *value; /* empty if there is none */
    bool alone;  /* not even "=" or a pair of quotes follows the key */
    bool indented;
};

typedef VEC(struct syntax_line) syntax_lines;

/* Appends the file's lines as UTF-8. False if it stopped in the last of them, at a NUL byte. */
bool syntax_split(const char *bytes, size_t length, strings *out);
/* Appends to `lines`. On failure, `*failed_line` is where. */
bool syntax_parse(const char *bytes, size_t length, syntax_lines *lines, unsigned *failed_line,
                  struct error *error);
void syntax_free(syntax_lines *lines);
/* For a value that is words rather than free text: cuts it at "#", and makes its blanks plain. */
bool syntax_tidy_words(char *value, struct error *error);
