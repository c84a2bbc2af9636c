/* Absolute paths as strings, and their resolution one link at a time. Callers own results. */
#pragma once

#include <sys/stat.h>

#include "base/memory.h"

/* `path` itself if it is absolute, else beneath `folder`; without ".", "//" or a final slash. */
char *path_join(const char *folder, const char *path);
/* As path_join(), from the current folder. */
char *path_absolute(const char *path);
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Whether `path` is `folder` or lies beneath it. */
bool path_within(const char *path, const char *folder);
/* What follows `folder` in a path within it: "." for the folder itself. */
const char *path_relative(const char *path, const char *folder);
bool path_exists(const char *path);
bool path_is_folder(const char *path);
/* One string for each path, fit to be a relative path: a file name, or a few for a long path. */
char *path_as_key(const char *path);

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
/* While this is on, walks look at each folder only once. It is for a moment of planning. */
void path_remember_folders(bool on);
/* The `path` of a walk: like realpath(), for a path that need not exist. */
char *path_canonical(const char *path);
