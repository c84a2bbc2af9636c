/* The private home. */
#pragma once

#include "plan/plan.h"

/* Adds the home itself (FOR_HOME, at plan->home), and what enters it. It changes nothing. */
void home_plan(struct plan *plan);
/* Before the box is spawned: makes the kept home, if there is to be one; or dies. */
void home_prepare(const struct plan *plan);
/* Before the command starts: copies files into the home, which is open at `home`; or dies. */
void home_fill(const struct plan *plan, int home);

/* A file that is copied between the two homes. */
struct home_copy {
    char *real;   /* canonical; it need not exist */
    char *file;   /* relative to the private home */
    char *folder; /* that holds `file`, likewise */
};

typedef VEC(struct home_copy) home_copies;

/* The plan's files of one kind, PATH_COPY or PATH_LOGIN. The caller owns the list. */
home_copies home_list_copies(const struct plan *plan, enum path_kind kind);
void home_free_copies(home_copies *copies);
