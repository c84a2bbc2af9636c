/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a path that an agent's setup names may enter the box, and mounts or reports it.
 */
#pragma once

#include "base/path.h"
#include "base/reference.h"
#include "plan/plan.h"

/* Who wrote the file that names it. */
enum author {
    BY_USER,
    BY_THIRD_PARTY, /* it brings in only what is in the agent's own folder */
    BY_BOX,         /* the user's file, but a box could have written it */
    BY_PROJECT,     /* it brings in nothing */
};

/* An existing file or folder, and how it came to be named. */
struct named_path {
    const char *host;  /* as it is spelled */
    const char *place; /* where the agent will look for it */
    const struct path_walk *walk;
    enum reference_kind kind;
    bool guards;
    bool is_beside; /* a script names it relative to its own folder */
    enum author author;
    const char *namer; /* the file that names it; NULL if the profile does */
    const char *where; /* that file and the key, for messages */
    const char *origin;
};

/* Mounts it, or notes its lack. True if the box has it, and the agent will load or run it. */
bool admit_path(struct plan *plan, const struct named_path *named);
/* Records a difference for each lack, unless the path has entered since. */
void admit_report(const struct plan *plan);
/* The entry at the top of the agent's own folder that `path` is or lies in; or NULL. */
char *admit_own_entry(const struct plan *plan, const char *path);
/* Whether a path that is named in this way is written, and not read. */
bool admit_is_output(enum reference_kind kind, const char *path);
/* Lets the box write a file of its own there, or records a difference. It need not exist. */
void admit_output(struct plan *plan, const struct named_path *named);
/* Where `place` leads once the box's symlinks are followed. The caller owns it. */
char *admit_resolve(const struct plan *plan, const char *place);
/* Whether a file is a script or a program, by its name and mode. */
bool admit_is_code(const char *path, const struct stat *info);
/* Whether its name ends in one of these extensions, which spaces separate. */
bool admit_has_extension(const char *path, const char *extensions);
