/* Turns requests about host paths into the shields that they need in the box. */
#pragma once

#include <limits.h>

#include "base/table.h"
#include "plan/protect.h"

/* A policy's path has its position as its rank. */
#define RANK_DEFAULT (-1L)
#define RANK_LOCKED LONG_MAX

struct shield_set {
    struct plan *plan;
    struct table positions; /* in plan->shields->list, plus one, by path */
};

/* Shields the canonical host path `model.source` wherever a view exposes it; true if one does. */
bool shield_set_add(struct shield_set *set, struct shield model);
/* Adds one shield at `model.path`, with pins up to the root of `view` unless that is NULL. */
void shield_set_put(struct shield_set *set, struct shield model, const struct mount *view);
/* Whether a path in the box is, or lies in, one that has been protected so far. */
bool shield_set_covers(const struct shield_set *set, const char *path);
/* Drops what other shields make needless, sorts the rest, and tells git to ignore them. */
void shield_set_finish(struct shield_set *set);
