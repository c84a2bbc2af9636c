/* SPDX-License-Identifier: MIT */
/*
 * Decides which files are masked or hidden for the tokens in them. A file that enters the private
 * home is replaced there. One that the box sees where it lies is covered by a protection.
 */
#pragma once

#include "plan/mask.h"
#include "plan/protect.h"

/* The masked copies that protections mount, in PLAN_RUN_DIR. */
#define MASK_FOLDER "masked"

enum {
    MASK_MAX_DOTENV_BYTES = 1 << 20,
};

struct masked_file {
    char *path; /* canonical */
    enum token_file file;
    struct text contents;
    char *copy;    /* in the box; NULL for a file of the home's `copy` lines */
    bool editable; /* the box writes its copy, and mask_sync.h carries that to the host */
};

typedef VEC(struct masked_file) masked_files;
typedef VEC(struct policy_path) hide_lines;

/* Call it after the last bind mount, and before the survey begins. */
void mask_plan(struct plan *plan);
/*
 * For a plan that has gained a bind mount: hides the files with tokens that this brings into view.
 */
void mask_plan_hide_new(struct plan *plan);
/* For protect_plan(): what to hide, and then the masks, which go on top of other protections. */
const hide_lines *mask_plan_hidden(void);
void mask_plan_protect(struct protect_set *set);

const masked_files *mask_plan_files(void);
/* What the private home gets for a real file that is copied in; NULL if that has no token. */
const struct text *mask_plan_copy_of(const char *real);
/* Stores the placeholders and the list of files for later runs. Call it before the box starts. */
void mask_plan_remember(const struct plan *plan);
