/* SPDX-License-Identifier: MIT */
/*
 * SCANNER_TREE lists the names that a snapshot covers. The request has any tree_hint records, of
 * which the first for a path counts, and then the tree_root ones, the workspace first. The reply
 * has a tree_name for each root and all in it: a folder comes before what it holds, and names are
 * sorted. If a limit was reached, the reply is one tree_cut instead.
 */
#pragma once

#include "proto/record.h"

enum {
    TREE_MAX_DEPTH = 200,
    TREE_MAX_NAMES = 1000000,
    TREE_LIMIT_MS = 120000,
};

enum tree_hint_kind {
    HINT_ENTER = 1, /* list this folder, whatever ignores it */
    HINT_PASS,      /* name this folder, and nothing in it */
    HINT_OMIT,      /* do not even name this path */
    HINT_SAME,      /* nothing in this folder has changed since it was listed */
    HINT_EXCLUDES,  /* this is the user's own file of patterns to ignore */
};

struct tree_hint {
    const char *path;
    enum tree_hint_kind kind;
};

struct tree_root {
    const char *path;
    bool is_git;
};

/* Snapshots store these values. */
enum tree_flag {
    TREE_IGNORED = 1 << 0,
    TREE_UNLISTED = 1 << 1, /* a folder whose contents are not known */
    TREE_GIT_FOLDER = 1 << 2,
    TREE_BAD_REF = 1 << 3,     /* a HEAD, or its branch, that git would not accept */
    TREE_FOREIGN = 1 << 4,     /* git keeps it for a work tree outside the workspace */
    TREE_CHECKED_OUT = 1 << 5, /* the file of the branch that a HEAD names */
    TREE_SAME = 1 << 6,        /* HINT_SAME was taken, so nothing in it is named; never stored */
    TREE_FLAGS = (1 << 7) - 1,
};

struct tree_name {
    const char *name; /* empty for a root */
    uint8_t depth;    /* 0 for a root */
    uint8_t flags;
    uint64_t staged; /* for git's index, a digest of what it stages; otherwise 0 */
};

struct tree_cut {
    const char *why;
};

extern const struct record_type tree_hint_record, tree_root_record, tree_name_record,
    tree_cut_record;
