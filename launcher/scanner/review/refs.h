/* SPDX-License-Identifier: MIT */
/* Compares a git folder's refs one by one, however each side has stored them. */
#pragma once

#include "scanner/review/compare.h"

/* Adds the refs of the git folder `path` to the text of REVIEW_START. Returns how many. */
size_t refs_record(struct text *start, const char *path, int folder);
/*
 * Appends a PART_REF change for each ref that the box moved, and then the PART_REF_STORE changes
 * that carry those out, in an order that leaves a sound repository after each. While
 * sealing, it only notes in the base which refs both sides moved alike.
 */
void refs_compare(struct comparison *comparison, const struct place *git);
