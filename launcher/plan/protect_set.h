/* Turns requests about host paths into the protections that they need in the box. */
#pragma once

#include <limits.h>

#include "base/table.h"
#include "plan/protect.h"

/* A policy's path has its position as its rank. */
#define RANK_DEFAULT (-1L)
#define RANK_LOCKED LONG_MAX

struct protect_set {
    struct plan *plan;
    struct table positions; /* in plan->protections->list, plus one, by path */
};

/* Protections the canonical host path `model.source` wherever a view exposes it; true if one does.
 */
bool protect_set_add(struct protect_set *set, struct protection model);
/* Adds one protection at `model.path`, with pins up to the root of `view` unless that is NULL. */
void protect_set_put(struct protect_set *set, struct protection model, const struct mount *view);
/* Whether a path in the box is, or lies in, one that has been protected so far. */
bool protect_set_covers(const struct protect_set *set, const char *path);
/* Drops what other protections make needless, sorts the rest, and tells git to ignore them. */
void protect_set_finish(struct protect_set *set);
