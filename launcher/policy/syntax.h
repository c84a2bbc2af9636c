/* The text of a policy file, split into keys and values, however it was typed or saved. Pure. */
#pragma once

#include "base/report.h"

enum {
    SYNTAX_MAX_FILE = 4 << 20,
};

struct syntax_line {
    unsigned number;
    char *key;   /* in lower case, with hyphens */
    char *value; /* empty if there is none */
};

typedef VEC(struct syntax_line) syntax_lines;

/* Appends to `lines`. On failure, `*failed_line` is where. */
bool syntax_parse(const char *bytes, size_t length, syntax_lines *lines, unsigned *failed_line,
                  struct error *error);
void syntax_free(syntax_lines *lines);
