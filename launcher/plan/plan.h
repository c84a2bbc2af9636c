/* SPDX-License-Identifier: MIT */
/*
 * The plan: everything that a box will see, as a list. Planning reads the host and changes nothing,
 * so `explain` prints the very plan that a run executes. It lasts as long as the process.
 */
#pragma once

#include "base/text.h"
#include "host/identity.h"
#include "policy/policy.h"

#define PLAN_RUN_DIR "/run/agentjail"

enum mount_kind {
    MOUNT_READ,    /* the host's `source`, read-only */
    MOUNT_WRITE,   /* the host's `source`, writable */
    MOUNT_PRIVATE, /* an empty, writable folder in memory */
    MOUNT_EMPTY,   /* an empty, read-only folder, in which deeper entries may be placed */
    MOUNT_TEXT,    /* a read-only file that holds `contents` */
    MOUNT_SEED,    /* an ordinary file with `contents`, written into a private folder or the home */
    MOUNT_LINK,    /* a symlink to `source` */
    MOUNT_PIN,     /* a folder of a private area, made a mount point so that it cannot be renamed */
    MOUNT_PROC,
    MOUNT_DEV,
};

enum mount_purpose {
    FOR_SYSTEM,
    FOR_WORKSPACE, /* with its git folders */
    FOR_USER,      /* --ro, --rw and the like */
    FOR_HOME,      /* the private home itself */
    FOR_CONFIG,    /* what enters the private home */
    FOR_TOOLCHAIN,
    FOR_HELD,     /* private copies, in agentjail's state */
    FOR_LEFT_OUT, /* covers what is the user's in a system folder; see system.h */
    FOR_HIDDEN,   /* covers a folder above the workspace; see enclosing.h */
};

/*
 * Entries are carried out parents first, and in the order of their adding where targets are equal.
 * A missing target is created if it lies in a private folder or a kept home, where anything of the
 * wrong type that is in its way is removed. Under any other entry it must exist.
 */
struct mount {
    enum mount_kind kind;
    enum mount_purpose purpose;
    char *target; /* in the box: no symlink on the way */
    char *source; /* canonical: it is opened with no symlink followed */
    char *layer;  /* under --review, the host folder that takes the writes; see review_plan.h */
    struct text contents;
    const char *origin; /* the policy line's, or NULL */
    bool is_cover;      /* a copy without credentials, over the host's own file */
};

/* A `hide` line, and where it leads. */
struct hidden {
    const struct policy_path *line;
    char *path; /* canonical */
};

struct variable {
    char *name;
    char *value;
    const char *origin; /* the policy line's, or NULL */
};

struct plan;

/* The part of a tier that the planner needs. */
struct plan_tier {
    const char *name;
    bool mounts;                    /* it makes mounts of its own inside the box */
    void (*add)(struct plan *plan); /* adds what it needs, after every view, or dies; may be NULL */
};

struct plan {
    const struct policy *policy;
    const struct identity *identity;
    const char *run_id; /* empty for `explain` */
    const char *home;   /* canonical */
    const char *folder; /* where the command starts */
    char *program;      /* where the host has the command; NULL if it is not on PATH */
    VEC(struct mount) mounts;
    VEC(struct hidden) hidden;
    VEC(struct variable) environment;
    strings partly_searched;         /* system folders too large or too slow to search in full */
    strings excludes;                /* patterns for git to ignore in the box */
    strings ca_files;                /* what the CA variables name, apart from inspection */
    bool names_run_ca;               /* the CA variables name the run's bundle instead */
    struct protections *protections; /* see protect.h */
    struct held_plan *held;          /* see held_plan.h */
    struct review_plan *review;      /* see review_plan.h; NULL without --review */
    const struct plan_tier *tier;
    const struct sock_fprog *filter;
    /* From --seccomp FILE, or NULL. It binds the command alone, on top of `filter`. */
    const struct sock_fprog *custom_filter;
};

/* Adds an entry, copying the strings. The result is valid until the next addition. */
struct mount *plan_add(struct plan *plan, enum mount_kind kind, enum mount_purpose purpose,
                       const char *target, const char *source, const char *origin);

/* Removes the entry at `index`, and keeps the order of the rest. */
void plan_remove(struct plan *plan, size_t index);

enum plan_access {
    PLAN_WIDENS,    /* the box gains access, so no link that a box made may lead there */
    PLAN_NARROWS,   /* the path becomes read-only, or stays so whatever is mounted above it */
    PLAN_REDUNDANT, /* no entry is needed */
};

/* What a MOUNT_READ or MOUNT_WRITE entry would change under `cover`, which may be NULL. */
enum plan_access plan_access(const struct mount *cover, enum mount_kind kind,
                             enum mount_purpose purpose);

/*
 * Bind-mounts the host's `path` at the same place, as MOUNT_READ or MOUNT_WRITE, with the symlinks
 * that lead to it. It adds nothing that is already seen that way, and only FOR_USER makes read-only
 * what is writable. False if the path is missing (errno says why), or if a link on the way lies
 * where a box can write and leads to something that the box does not see anyway (EXDEV).
 */
bool plan_show(struct plan *plan, const char *path, enum mount_kind kind,
               enum mount_purpose purpose, const char *origin);

/* Adds only the symlinks that lead to `path`, where the box would not see them otherwise. */
void plan_show_links(struct plan *plan, const char *path, enum mount_purpose purpose);
/* Puts the entries in their order, with pins for the folders above those that must stay put. */
void plan_finish(struct plan *plan);

/* The entry that a path in the box falls under, or NULL for the empty root. */
const struct mount *plan_covering(const struct plan *plan, const char *path);
/* Whether the box sees a canonical host path at the same place. */
bool plan_shows(const struct plan *plan, const char *path);

/* Sets a variable of the box, copying the strings; NULL removes it. */
void plan_set(struct plan *plan, const char *name, const char *value, const char *origin);
const char *plan_get(const struct plan *plan, const char *name);
