/* Compares a git folder's refs one by one, however each side has stored them. */
#pragma once

#include "scanner/review/compare.h"

/* Adds the refs of the git folder `path` to the text of REVIEW_START. Returns how many. */
size_t review_refs_record(struct text *start, const char *path, int folder);
/*
 * Appends a PART_REF change for each ref that the box moved, and then the PART_REF_STORE changes
 * that carry those out, in an order that leaves a sound repository after each. While
 * sealing, it appends only the refs that both sides moved alike.
 */
void review_refs_compare(const struct judge *judge, const struct place *git, changes *list);
