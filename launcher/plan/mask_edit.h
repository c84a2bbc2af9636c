/* SPDX-License-Identifier: MIT */
/* Turns a box's edit of a masked .env file into the host's new contents. */
#pragma once

#include "plan/mask.h"

/*
 * Appends `ours` without the lines that `theirs` removed from `base`, and with those that it added.
 * Lines of such a file hardly depend on each other, and of two with one name the later wins.
 */
void mask_edit_merge(const struct text *base, const struct text *ours, const struct text *theirs,
                     struct text *merged);
/*
 * Fills `real` with `edited` and its real values. A placeholder is replaced only where the next run
 * will find that value again, with the same shape. Otherwise a box could unmask it by an edit.
 */
bool mask_edit_restore(const struct mask_job *job, const struct text *edited, struct text *real,
                       struct error *error);
/* Appends, as comments, the lines of `old` whose tokens `real` lacks. `kept` gets their names. */
bool mask_edit_keep_lost(const struct mask_job *job, const struct text *old, struct text *real,
                         strings *kept, struct error *error);
