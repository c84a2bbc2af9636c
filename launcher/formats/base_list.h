/* SPDX-License-Identifier: MIT */
/* The lists in which a store of changes remembers the host. docs/review.md gives the format. */
#pragma once

#include <sys/stat.h>

#include "base/table.h"
#include "base/text.h"

/* The states are letters because that is how they are stored. */
enum base_state {
    BASE_SAME = '=',      /* the box left it as it was */
    BASE_KNOWN = 'b',     /* the host had what `mode` and `digest` describe */
    BASE_CONTESTED = '!', /* the host changed it too, while the box ran */
    BASE_LISTED = 'l',    /* a folder, all of whose names are in the list */
};

struct base {
    char state;
    mode_t mode; /* 0 if it was absent */
    uint64_t digest;
};

/* A list's text is made by adding each path, and then the end. */
void base_list_add(struct text *text, const char *path, struct base base);
void base_list_end(struct text *text);
/* Fills `bases` with a struct base for each path in the text; false if it lacks its end. */
bool base_list_parse(const struct text *text, struct table *bases);
/* The key of a fact about a git folder, such as "index". No file has such a path. */
char *base_list_key(const char *git, const char *kind, const char *name);
