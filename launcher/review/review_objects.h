/* SPDX-License-Identifier: MIT */
/* The box's commits build on the host's objects, which a `git gc` may have pruned since. */
#pragma once

#include "review/review_store.h"

/*
 * Asks git whether the refs and the index that the box left in each git folder would have all their
 * objects. If not, it withholds that folder's changes and returns why; otherwise NULL.
 */
char *review_objects_check(struct review *review);
