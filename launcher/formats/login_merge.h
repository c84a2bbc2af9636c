/* SPDX-License-Identifier: MIT */
/* Merges the two copies of a JSON login, so that neither side undoes the other's changes. Pure. */
#pragma once

#include "base/text.h"

/* The contents on which both sides have agreed, oldest first. The last is their common base. */
typedef VEC(struct text) login_history;

/* Empty when zeroed. */
struct login_merge {
    struct text contents;
    strings dropped;       /* top-level fields in which a change of the box's gave way */
    bool has_real_changes; /* it differs from the box's file */
    bool has_box_changes;  /* it differs from the real file */
};

/*
 * Each top-level field comes from the side that changed it. The real file wins if both did, or if
 * the box brings back a token that was replaced. False unless all three are JSON objects.
 */
bool login_merge(const struct text *real, const struct text *boxed, const login_history *history,
                 struct login_merge *merge);
void login_merge_free(struct login_merge *merge);
