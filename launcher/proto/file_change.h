/* SPDX-License-Identifier: MIT */
/* One difference between a changed tree and the host: what the scanner finds, and `apply` does. */
#pragma once

#include <sys/stat.h>

#include "proto/record.h"

/* A folder of the host's, and the tree that holds a box's changes to it in overlayfs's form. */
struct review_layer {
    char *root;
    char *upper_path;
    bool is_git; /* `root` is a git folder, whatever its name */
    int host;    /* `root` and `upper_path` once they are open; each process opens its own */
    int upper;
};

typedef VEC(struct review_layer) review_layers;

/* The kinds are letters because that is how they are stored. */
/* A watched path in this folder stands for its name in any subfolder of the workspace. */
#define MARK_ANY_SUBFOLDER "/**/"

enum mark_kind {
    MARK_PROTECTED = 'p', /* nothing at or beneath the path is applied, */
    MARK_OPEN = 'o',      /* unless a deeper mark opens it again */
    MARK_PINNED = 'f',    /* the path may only be a folder */
    MARK_WATCHED = 'w',   /* a change is reported when it is applied */
};

struct mark {
    char kind;
    char *path;
};

typedef VEC(struct mark) mark_list;

/* Whether nothing of this mode may be applied at `path`. A mode of 0 stands for a deletion. */
bool marks_protect(const mark_list *list, const char *path, mode_t mode);

enum git_part {
    PART_NONE,      /* it is in no git folder */
    PART_SHOWN,     /* settings, hooks and whatever is unknown */
    PART_REF,       /* a ref, wherever git stores it; no file is touched for this record */
    PART_REF_STORE, /* a file that must be written or deleted to store those refs */
    PART_OBJECT,    /* named after its contents */
    PART_INDEX,     /* rewritten by every `git status` */
    PART_SCRATCH,   /* reflogs, messages and samples: not worth a look, nor a conflict */
    PART_LOCK,      /* left by a git that was killed */
};

/* Classifies a file by its mode and by its `name` relative to the nearest git folder. */
enum git_part git_part_of(const char *name, mode_t mode);

enum fate {
    FATE_APPLIES,
    FATE_CONFLICTS, /* the host has changed it too */
    FATE_PROTECTED, /* it is withheld: never applied, and kept in the store */
    FATE_NONE,      /* there is no change; the scanner never returns this */
};

struct file_change {
    unsigned layer; /* an index */
    char *path;     /* on the host */
    enum fate fate;
    enum git_part part;
    mode_t old_mode; /* the host's now, and the box's; 0 for nothing */
    mode_t new_mode;
    size_t git;           /* the length of the nearest git folder's path, or 0 */
    uint64_t stamp;       /* file_change_stamp() of the host's file, */
    uint64_t changed;     /* and its change time in nanoseconds; 0 if it has other names */
    struct text contents; /* PART_REF: "-OLD" and "+NEW" lines; PART_REF_STORE: the new file */
    bool in_the_way;      /* what the host has must go before something else can take its place */
    bool has_command;     /* it is a git config that can make git run a command */
    bool stages;          /* it is a well-formed index that replaces the host's */
    char *tip;            /* the object id that a ref or a detached HEAD is to get, or NULL */

    uint64_t version; /* if not 0, the box's file must still have this file_change_version() */
    bool shown;       /* it is worth a line. The scanner has no say in this. */
    /*
     * If not NULL, the new file is not in an upper tree. This is then a symlink's target, or the
     * name in `upper` of a file's contents, or "" for no contents.
     */
    char *stored;
    uint64_t stored_time; /* of such a file, in nanoseconds; 0 for the present */
};

/* A folder comes before what it holds, and names are sorted. */
typedef VEC(struct file_change) file_changes;

extern const struct record_type layer_record, mark_record, file_change_record;

/* A digest of a file's inode number, size and modification time; 0 for a folder or for nothing. */
uint64_t file_change_stamp(const struct stat *info);
/* The same with its change time, which no write can preserve. */
uint64_t file_change_version(const struct stat *info);
/* Notes which file the host has, so that `apply` can tell whether it is still that one. */
void file_change_note_host(struct file_change *change, const struct stat *host);
bool file_change_matches_host(const struct file_change *change, const struct stat *host);
