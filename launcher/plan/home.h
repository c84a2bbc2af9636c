/* SPDX-License-Identifier: MIT */
/* Plans the private home. supervisor/home/ creates and fills it. */
#pragma once

#include "plan/plan.h"

/* In a workspace's state folder, this folder holds one kept home for each profile. */
#define HOME_KEPT_FOLDER "homes"

/* Adds the home itself (FOR_HOME, at plan->home), and the configuration that is mounted in it. */
void home_plan(struct plan *plan);
/* The canonical path of the policy's kept home, which need not exist. The caller owns it. */
char *home_kept_path(const struct policy *policy);
/* Whether `place` is in the private home, and not the host's by way of the workspace or --rw. */
bool home_is_private(const struct plan *plan, const char *place);
/* Whether a file is hidden by any of its names: its `place` in the box, or one of the host's. */
bool home_is_hidden(const struct plan *plan, const char *place, const char *real);
/* Whether the box gets a copy of its own at `place`, as of a login. */
bool home_is_copied(const struct plan *plan, const char *place);
/* Whether a file's name says that it holds JSON. */
bool home_is_json(const char *path);

/* A file that is copied between the two homes. */
struct home_copy {
    char *real; /* canonical; it need not exist */
    char *file; /* relative to the private home */
};

typedef VEC(struct home_copy) home_copies;

/* The plan's files of one kind, PATH_COPY or PATH_LOGIN. The caller owns the list. */
home_copies home_list_copies(const struct plan *plan, enum path_kind kind);
void home_free_copies(home_copies *copies);
