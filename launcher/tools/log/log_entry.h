/* SPDX-License-Identifier: MIT */
/* One line of a log, parsed. Its strings may have been chosen by a box: escape them. */
#pragma once

#include <jansson.h>

#include "base/text.h"

enum {
    ENTRY_MOST_FIELDS = 32,
};

struct entry_field {
    const char *key;
    const char *value; /* a string's contents, or a number or a boolean as written */
    char digits[sizeof("-9223372036854775808")];
};

/* Empty when zeroed. Its strings last until the next line is parsed. */
struct entry {
    const char *event;
    struct entry_field fields[ENTRY_MOST_FIELDS]; /* those that are not null, a list or an object */
    size_t count;
    json_t *tree; /* the whole line */
};

/* False unless the line is a JSON object with an "event". */
bool entry_parse(struct entry *entry, const char *line, size_t length);
void entry_free(struct entry *entry);

/* NULL, or 0, for a field that is missing. */
const char *entry_get(const struct entry *entry, const char *key);
uint64_t entry_number(const struct entry *entry, const char *key);
bool entry_has(const struct entry *entry, const char *key, const char *value);
/* How many identical events the line stands for. */
uint64_t entry_times(const struct entry *entry);
bool entry_is_refusal(const struct entry *entry);
/* Adds "HOST:PORT", with the address where there is no name, and as much as is known. */
void entry_add_destination(const struct entry *entry, struct text *out);
