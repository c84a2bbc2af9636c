/* What git needs in the box, and which of its files the box must not change. */
#pragma once

#include "plan/plan.h"

/* Shows the workspace's git folders that lie outside it, as a linked worktree's do. */
void git_plan_repository(struct plan *plan);
/* Gives the box the user's git settings. It comes after protect_plan(), for plan->excludes. */
void git_plan_user(struct plan *plan);

/* The canonical folder that `tree`/.git is or points to, or NULL. It may be anywhere. */
char *git_folder_of(const char *tree);
/* The same, for a caller that has looked: `type` is the mode of `tree`/.git itself. */
char *git_follow(const char *tree, mode_t type);
/* The path on the first line of `folder`/`name`, after `prefix`, made absolute; or NULL. */
char *git_pointer_text(const char *folder, const char *name, const char *prefix);
/* The same, made canonical. */
char *git_read_pointer(const char *folder, const char *name, const char *prefix);
/* The repository's own folder, if `folder` is where it keeps a linked worktree; else NULL. */
char *git_main_folder(const char *folder);
/* Whether git would take `folder` itself for a repository. */
bool git_is_folder(const char *folder);
/* Adds the paths in `tree`/.gitmodules, unresolved. False if it is too large to list them all. */
bool git_list_submodules(const char *tree, strings *trees);

enum git_role {
    GIT_CONFIG,        /* settings, which git reads as soon as they exist */
    GIT_UNUSED_CONFIG, /* settings that git reads only once others say so */
    GIT_HOOKS,         /* a folder of them */
    GIT_FILE,          /* a pointer, a hook or a script; only watched if absent */
    GIT_REDIRECT,      /* a "commondir" where none belongs */
    GIT_WATCHED,       /* it can change what runs, but everyday work writes it too */
    GIT_MODULES,       /* a folder at or in which git would adopt a new repository */
    GIT_TREE,          /* a work tree, whose index lists further repositories */
    GIT_OTHER_TREE,    /* a linked worktree that is writable only for lying in a git folder */
    GIT_UNSEEN_TREE,   /* the pointer of a linked worktree that the box does not see */
};

/* Calls `visit` for each such path of the repositories that the plan's writable views touch. */
void git_survey(const struct plan *plan,
                void (*visit)(const char *path, enum git_role role, void *context), void *context);
