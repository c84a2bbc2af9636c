/* SPDX-License-Identifier: MIT */
/*
 * The records of the jobs that one scanner does for a run, in this order:
 *
 *     SCANNER_LOCATE    scope items                ->  a git_location
 *     SCANNER_SURVEY    scope items                ->  git_paths, and then a git_user
 *     SCANNER_BASELINE  scope items, protections   ->  nothing
 *     SCANNER_AUDIT     an audit_request, gaps     ->  findings
 *
 * The first is needed only if the workspace's .git is a file or a symlink.
 */
#pragma once

#include "proto/protection.h"

enum {
    AUDIT_MAX_TEXT = 16384, /* the longest text in these records */
};

/* The scope is what the scanner knows of the run. Each job's items add to it. */
enum scope_kind {
    SCOPE_VARIABLE, /* NAME=VALUE from agentjail's environment */
    SCOPE_COMMAND,  /* a command line that git takes from the environment */
    SCOPE_WORKSPACE,
    SCOPE_REAL_HOME,
    SCOPE_WRITABLE,    /* a host path that the box can write, with all beneath it */
    SCOPE_PROJECT,     /* one of those in which to look for repositories */
    SCOPE_GIT_SETTING, /* a pattern for the keys of the user's that may enter the box */
    SCOPE_REVIEW,      /* it is there under --review */
    SCOPE_FOLDER,      /* the current folder */
    SCOPE_WATCHED,     /* a path whose change is a finding */
    SCOPE_NAME,        /* a name that is guarded or watched at the workspace's top */
    SCOPE_TREE_PATH,   /* the same, but it counts only from the top of a linked worktree */
    SCOPE_UNPROTECTED, /* the path of an unprotect line */
    SCOPE_MODULES,     /* see GIT_MODULES */
    SCOPE_TREE,        /* see GIT_TREE */
    SCOPE_SSH_AGENT,   /* it is there under --ssh-agent */
    SCOPE_KIND_COUNT,
};

struct scope_item {
    enum scope_kind kind;
    const char *text;
};

struct git_location {
    const char *folder;     /* what the workspace's .git leads to, or NULL */
    const char *repository; /* the folder to mount, if it is outside and points back; or NULL */
};

enum git_role {
    GIT_CONFIG,        /* settings, which git reads as soon as they exist */
    GIT_UNUSED_CONFIG, /* settings that git reads only once others say so */
    GIT_HOOKS,         /* a folder of them */
    GIT_FILE,          /* a pointer, a hook or a script; only watched if absent */
    GIT_REDIRECT,      /* a "commondir" where none belongs */
    GIT_WATCHED,       /* it can change what runs, but everyday work writes it too */
    GIT_MODULES,       /* a folder at or in which git would adopt a new repository */
    GIT_TREE,          /* a work tree, whose index lists further repositories */
    GIT_LINKED_TREE,   /* a linked worktree that the box can write */
    GIT_IDLE,          /* a pointer or git folder that only scanner/git_worktrees.h audits */
    GIT_UNSEEN_TREE,   /* the pointer of a linked worktree that the box does not see */
};

struct git_path {
    enum git_role role;
    const char *path; /* absolute, as git spells it */
};

/* Whether the box can sign as the user's git does, or why not. */
enum git_signing {
    GIT_SIGNING_NOT_SSH,
    GIT_SIGNING_NO_AGENT,
    GIT_SIGNING_NO_KEY,
    GIT_SIGNING_WORKS,
};

/* What enters the box of the user's own git files. The strings may be NULL. */
struct git_user {
    struct text settings;
    struct text ignore;
    struct text attributes;
    const char *parameters; /* the settings from the environment, as in GIT_CONFIG_PARAMETERS */
    const char *hooks;      /* core.hooksPath, absolute unless it starts at each repository */
    const char *left_out;   /* the names of the other settings, for a message */

    enum git_signing signing;
    bool signs_by_default;
    struct text signing_key; /* its public half */
    struct text signers;
    struct text revoked_keys;
};

struct audit_request {
    uint64_t seconds; /* when the command started, by the clock that stamps files */
    uint64_t nanoseconds;
    uint64_t age_ms; /* how long ago that was */
};

/* What the supervisor saw of a protection. There is one for each, in the same order. */
struct gap {
    bool happened; /* it was not mounted for a moment */
    bool writer;   /* when it was mounted again, someone still had the file open for writing */
};

/* supervisor/protect/audit.c has the words for each. Some take a detail, which is noted here. */
enum finding_kind {
    FOUND_CHANGE,        /* "created", "changed", "removed" or "written" */
    FOUND_CHANGE_IN_GAP, /* the same */
    FOUND_REPLACED,
    FOUND_REPLACED_BY_LINK,
    FOUND_REPLACED_HIDDEN,
    FOUND_REPLACED_SETTING, /* the key */
    FOUND_REPLACED_TOO_LARGE,
    FOUND_REPLACED_HARD_LINK,
    FOUND_OPEN_WRITER,
    FOUND_HARD_LINK,
    FOUND_NEXT_WORKSPACE,
    FOUND_REDIRECT,
    FOUND_LOST_WORKTREE,
    FOUND_HALF_REMOVED,
    FOUND_STUB, /* one that this run did not plan; it is removed and not reported */
    FOUND_HOOK,
    FOUND_SCRIPT,
    FOUND_SETTING, /* the key */
    FOUND_STALE_FILE,
    FOUND_LEFT_SPARSE,
    FOUND_STALE_ENTRY,
    FOUND_IN_WORKTREE, /* the worktree */
    UNCHECKED_PROC,
    UNCHECKED_HOOKS,
    UNCHECKED_CONFIG,
    UNCHECKED_MODULES,
    UNCHECKED_GITMODULES,
    UNCHECKED_INDEX, /* what is wrong with it */
    UNCHECKED_SPARSE,
    UNCHECKED_REPOSITORIES,
    UNCHECKED_BASELINE,
    UNCHECKED_FOLDERS,
    UNCHECKED_TREE,
    UNCHECKED_UNREADABLE,
    UNCHECKED_UNLISTED,
    FINDING_KIND_COUNT,
};

struct finding {
    enum finding_kind kind;
    const char *path;
    const char *detail; /* empty if there is none */
};

/* A read-only file whose index entry has changed. The audit sends these among its findings. */
struct stale_file {
    const char *tree;
    const char *name;
    const char *was; /* the id that the entry had, or "" if there was none */
};

extern const struct record_type stale_file_record, scope_item_record, git_location_record,
    git_path_record, git_user_record, audit_request_record, gap_record, finding_record;

void scope_add(struct text *request, enum scope_kind kind, const char *text);
