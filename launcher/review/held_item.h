/* SPDX-License-Identifier: MIT */
/* One held change, as the lists and the summary show it. */
#pragma once

#include "base/memory.h"

struct held_item {
    char *path;       /* on the host */
    char *setting;    /* the key of a git setting, or NULL for a file */
    const char *verb; /* "added", "modified" or "deleted" */
    bool folder;
    bool conflict;        /* the host has changed it too */
    unsigned long digest; /* of the held version, so that an old change is not announced again */
};

typedef VEC(struct held_item) held_items;

/* Whether `path` lies in one of `paths`. An empty list selects everything. */
bool held_item_is_selected(const strings *paths, const char *path);
/* The item's path for a message, and what happened there. The caller owns each. */
char *held_item_name(const struct held_item *item, const char *workspace);
char *held_item_describe(const struct held_item *item);
/* Sixteen digits that stand for the whole item. The caller owns them. */
char *held_item_digest(const struct held_item *item);
