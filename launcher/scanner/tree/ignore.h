/* SPDX-License-Identifier: MIT */
/* Says what git would ignore, during a walk down a tree. All paths are absolute. */
#pragma once

#include "base/text.h"

struct ignore_rule;

/* Empty when zeroed. Later rules win. */
struct ignore_rules {
    VEC(struct ignore_rule) list;
};

/* Adds the patterns of the file `name` in `dir`, which hold for what lies in `folder`. */
void ignore_load(struct ignore_rules *rules, int dir, const char *name, const char *folder);
/* Forgets all but the first `count` rules. */
void ignore_drop(struct ignore_rules *rules, size_t count);
/* Asks only the rules from `first` on. */
bool ignore_matches(const struct ignore_rules *rules, size_t first, const struct text *path,
                    bool is_folder);

/* What a work tree's index names. It is read when the first question comes. */
struct tracked {
    char *tree;
    bool loaded;
    strings names;
};

/* Whether `path`, or anything beneath it, is tracked. */
bool tracked_has(struct tracked *tracked, const char *path);
void tracked_free(struct tracked *tracked);
