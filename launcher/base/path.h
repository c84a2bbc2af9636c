/* SPDX-License-Identifier: MIT */
/* Resolves absolute paths one link at a time, and avoids dead mounts. Callers own results. */
#pragma once

#include <sys/stat.h>

#include "base/path_text.h"

/* Whether an absolute path, or a link on its way, leads to a mount that stalls; see stall.h. */
bool path_stalls(const char *path);
/* A list such as PATH, without its stalled folders. */
char *path_prune_stalled(const char *list);
/* Both are false for a path that stalls. */
bool path_exists(const char *path);
bool path_is_folder(const char *path);

/* Something that a resolution passed through. */
struct path_step {
    char *path;   /* canonical, but for its own last component */
    char *target; /* of a symlink; otherwise NULL */
    struct stat info;
};

struct path_walk {
    VEC(struct path_step) steps;
    char *path;       /* where it ended: canonical, as far as it exists */
    char *missing;    /* the first part of `path` that could not be reached; NULL if all was */
    int error;        /* why not */
    struct stat info; /* of `path`, if it was reached */
};

#define autowalk __attribute__((cleanup(path_walk_free)))

/* Resolves `path` as the kernel would, keeping every step, so that a caller can judge each link. */
struct path_walk path_walk(const char *path);
void path_walk_free(struct path_walk *walk);
/* While this is on, walks look at each folder, or absent one, only once. It is for a moment of
 * planning. */
void path_remember_folders(bool on);
/* The `path` of a walk: like realpath(), for a path that need not exist. */
char *path_canonical(const char *path);
/*
 * Dies if a look at a path to protect failed with an `error` that says nothing of it, such as EIO.
 */
void path_require_answer(const char *path, int error);
