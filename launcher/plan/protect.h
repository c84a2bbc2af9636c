/* Protections: the mounts that protect, hide and pin paths, on top of the plan's views. */
#pragma once

#include <limits.h>

#include "base/table.h"
#include "plan/plan.h"
#include "proto/protection.h"

/* An empty file in the box, which is what the box sees of a socket that stands in for a file. */
#define PROTECT_BLANK "/.empty"

/* A host path that stays writable, and whose change is named when the box has ended. */
struct protect_watch {
    char *path;
    const char *origin;
    bool guarded; /* it would be protected, if it existed */
};

struct protections {
    protection_list list;
    VEC(struct protect_watch) watches;
    strings redirects; /* host paths where git would obey a "commondir" that must not exist */
    strings modules;   /* host folders at or in which git would adopt a new repository */
    strings trees;     /* the work trees of the protected repositories, on the host */
    strings hidden;    /* canonical host paths, whether a view shows them or not */
};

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

/* The protection that keeps the box from writing `path`, a path in the box; or NULL. */
const struct protection *protect_covering(const struct plan *plan, const char *path);
/* Whether a canonical host path is hidden, so that no copy of it may enter the box either. */
bool protect_hides(const struct plan *plan, const char *path);

/*
 * Mounts those that are not up. Called with every capability, in the box's finished root; a folder
 * that was entered or opened before does not get them. Dies on failure.
 */
void protect_mount(const struct plan *plan);

enum protect_state {
    PROTECT_UP,
    PROTECT_DOWN,
    PROTECT_MISSING, /* there is nothing to mount over */
    PROTECT_UNKNOWN, /* the caller may not look */
};

/* Looks at a protection through `root`, the box's "/". */
enum protect_state protect_state(const struct protection *protection, int root);
