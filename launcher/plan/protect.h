/* SPDX-License-Identifier: MIT */
/* Protections: the mounts that protect, hide and pin paths, on top of the plan's bind mounts. */
#pragma once

#include <limits.h>

#include "base/path.h"
#include "base/table.h"
#include "plan/plan.h"
#include "proto/protection.h"

/* A dangling symlink in the box. It covers a socket stub, so that the file seems absent. */
#define PROTECT_BLANK "/.empty"

/* A host path that stays writable, and whose change is reported when the box has ended. */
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
    strings idle;      /* the pointers and git folders of idle worktrees, which have no mounts */
    strings configs;   /* the git configs on the host of which the box has a private copy */
    strings hidden;    /* canonical host paths, whether the box sees them or not */
};

/* A policy's path has its position as its rank. */
#define RANK_DEFAULT (-1L)
#define RANK_LOCKED LONG_MAX

struct protect_set {
    struct plan *plan;
    struct table positions; /* in plan->protections->list, plus one, by path */
};

/* Protects the canonical host path `model.source` wherever a bind mount exposes it. */
void protect_set_add(struct protect_set *set, struct protection model);
/* Adds one protection at `model.path`, with pins up to the root of `mount` unless that is NULL. */
void protect_set_put(struct protect_set *set, struct protection model, const struct mount *mount);
/* Whether a path in the box is, or lies in, one that has been protected so far. */
bool protect_set_covers(const struct protect_set *set, const char *path);
/* Drops what other protections make needless, sorts the rest, and tells git to ignore them. */
void protect_set_finish(struct protect_set *set);

/* The protection that keeps the box from writing `path`, a path in the box; or NULL. */
const struct protection *protect_covering(const struct plan *plan, const char *path);
/* Whether a canonical host path is hidden, so that no copy of it may enter the box either. */
bool protect_hides(const struct plan *plan, const char *path);
/* Whether a line's last component is also reported in every subfolder of the workspace. */
bool protect_names_in_subfolders(const struct policy *policy, const struct policy_path *line);

/*
 * Mounts the protections that are down. Called with every capability, in the box's finished root; a
 * folder that was entered or opened before does not get them. Dies on failure.
 */
void protect_mount(const struct plan *plan);
/*
 * Shows the host's present version of each read-only file in a held folder. Such a file is mounted
 * on the copy, so its mount outlives the host's saving of it. Called after protect_mount().
 */
void protect_mount_newer(const struct plan *plan);

enum protect_state {
    PROTECT_UP,
    PROTECT_DOWN,
    PROTECT_MISSING, /* there is nothing to mount over */
    PROTECT_UNKNOWN, /* the caller may not look */
};

/* Looks at a protection through `root`, the box's "/". */
enum protect_state protect_state(const struct protection *protection, int root);

/* The decisions, as pure functions. */

/* What the resolution of a path to protect ran into. */
enum protect_target {
    TARGET_FILE, /* anything that exists and is no folder */
    TARGET_FOLDER,
    TARGET_ABSENT,        /* only its last component is missing */
    TARGET_ABSENT_PARENT, /* a folder above it is missing too */
    TARGET_BEHIND_FILE,   /* a file stands where the path needs a folder */
    TARGET_BEHIND_CLOSED, /* a folder on the way cannot be entered */
    TARGET_UNREACHABLE,   /* a loop of symlinks, or a name that is too long */
};

enum protect_target protect_target_of(const struct path_walk *walk);
/* The stub for such a target, if the request asked for `wanted`. */
enum stub protect_stub_for(enum protect_target target, enum stub wanted);

/* How a protection of a host path applies to one of the plan's bind mounts. */
enum protect_reach {
    REACH_NONE,
    REACH_INSIDE, /* the path lies in the mount */
    REACH_WHOLE,  /* the mount lies in the path, so all of it is covered */
};

enum protect_reach protect_reach_of(const struct protection *model, const struct mount *mount);
