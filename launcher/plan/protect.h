/* Shields: the mounts that protect, hide and pin paths, on top of the plan's views. */
#pragma once

#include "plan/plan.h"

/* An empty file in the box, which is what the box sees of a socket that stands in for a file. */
#define SHIELD_BLANK "/.empty"

/* Where two meet on one path, the later in this list stays. */
enum shield_kind {
    SHIELD_PIN,     /* a folder above another shield: writable, but it cannot be renamed */
    SHIELD_OPENING, /* a writable path in a protected folder */
    SHIELD_PROTECT,
    SHIELD_HIDE,
};

/* What is put on the host where a path is missing, to have something to mount over. */
enum stand_in {
    STAND_IN_NONE,
    STAND_IN_SOCKET, /* for a file: git does not list sockets */
    STAND_IN_FILE,   /* an empty one, for a file that the host's git must be able to read */
    STAND_IN_FOLDER,
};

struct shield {
    enum shield_kind kind;
    char *path;         /* in the box; only its last component may be a symlink */
    char *source;       /* the same on the host; NULL for what exists only in the box */
    const char *origin; /* the policy line's, or a few words; NULL for a pin */
    enum stand_in stand_in;
    bool absent;     /* from the host, at the time of planning */
    bool git_config; /* it holds git's settings */
    bool expected; /* an agent needs it to exist, so it has a stand-in in a protected folder too */
    bool own;      /* it is agentjail's own, and changes while the box runs */
    long rank;     /* only an unprotect line of a higher rank lifts it */
};

/* A host path that stays writable, and whose change is named when the box has ended. */
struct shield_watch {
    char *path;
    const char *origin;
    bool guarded; /* it would be protected, if it existed */
};

struct shields {
    VEC(struct shield) list; /* sorted by path, so parents come first */
    VEC(struct shield_watch) watches;
    strings redirects; /* host paths where git would obey a "commondir" that must not exist */
    strings modules;   /* host folders at or in which git would adopt a new repository */
    strings trees;     /* the work trees of the protected repositories, on the host */
    strings hidden;    /* canonical host paths, whether a view shows them or not */
};

/* Fills in plan->shields and plan->excludes. It comes after every view, and changes nothing. */
void shield_plan(struct plan *plan);

/* The shield that keeps the box from writing `path`, a path in the box; or NULL. */
const struct shield *shield_covering(const struct plan *plan, const char *path);
/* Whether a canonical host path is hidden, so that no copy of it may enter the box either. */
bool shield_hides(const struct plan *plan, const char *path);

/*
 * Mounts those that are not up. Called with every capability, in the box's finished root; a folder
 * that was entered or opened before does not get them. Dies on failure.
 */
void shield_mount(const struct plan *plan);

enum shield_state {
    SHIELD_UP,
    SHIELD_DOWN,
    SHIELD_MISSING, /* there is nothing to mount over */
    SHIELD_UNKNOWN, /* the caller may not look */
};

/* Looks at a shield through `root`, the box's "/". */
enum shield_state shield_state(const struct shield *shield, int root);

/* While shield_plan() runs: dies, and blames `path`, once it has taken too long. */
void shield_require_time(const char *path);
/* Dies if a look at `path` failed with an `error` that says nothing of the file, such as EIO. */
void shield_require_answer(const char *path, int error);
