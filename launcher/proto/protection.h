/* SPDX-License-Identifier: MIT */
/* A protection is a mount that makes a path read-only, holds or hides it, or pins it in place. */
#pragma once

#include <sys/stat.h>

#include "proto/record.h"

/* Where two meet on one path, the later in this list stays, unless a later line holds it. */
enum protect_kind {
    PROTECT_PIN,     /* a folder above another protection: writable, but it cannot be renamed */
    PROTECT_RW_HOLE, /* a writable path in a protected or held folder */
    PROTECT_HELD,    /* the box writes a private copy instead */
    PROTECT_READ_ONLY,
    PROTECT_HIDE,
};

/* A stub is put on the host where a path is missing, to serve as the mount point. */
enum stub {
    STUB_NONE,
    STUB_SOCKET, /* for a file; the finished plan has a folder, if its reader allows */
    STUB_FILE,   /* an empty one, for a file that the host's git must be able to read */
    STUB_FOLDER,
};

/*
 * Whether a mode is a stub's. A folder has the sticky bit, and its group may list it but not enter
 * it. A file has the sticky bit, and a socket has no permissions. Nobody else has a use for these.
 */
bool stub_is_marked(mode_t mode);

struct protection {
    enum protect_kind kind;
    char *path;         /* in the box; only its last component may be a symlink */
    char *source;       /* the same on the host; NULL for what exists only in the box */
    char *copy;         /* PROTECT_HELD: where the box has the private copy, read-only */
    char *link;         /* a git config's: the symlink in the box that is mounted on it */
    const char *mask;   /* a file with tokens: its copy in the box, which is mounted on it */
    const char *origin; /* the policy line's, or a few words; NULL for a pin */
    enum stub stub;
    bool absent;     /* from the host, at the time of planning */
    bool folder;     /* it is a folder on the host, or is to be one */
    bool in_held;    /* its mount point lies in the private copy of a held folder */
    bool from_git;   /* the survey of git's files is its origin */
    bool git_config; /* it holds git's settings */
    bool expected;   /* an agent needs it to exist, so it has a stub in a protected folder too */
    bool mask_is_writable;
    bool own;  /* it is agentjail's own, and changes while the box runs */
    long rank; /* only an unprotect line of a higher rank overrides it */
};

/* It is sorted by path, so parents come first. */
typedef VEC(struct protection) protection_list;

/* This record has only the fields that the audit needs. */
extern const struct record_type protection_record;

void protection_sort(protection_list *list);
/* The protection that keeps the box from writing the host's file at `path` in the box; or NULL. */
const struct protection *protection_covering(const protection_list *list, const char *path);
