/* SPDX-License-Identifier: MIT */
/* Asks the host's git about a work tree that a box could write. Callers own the results. */
#pragma once

#include "base/report.h"
#include "base/text.h"

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs git confined, and appends what it prints. False if it fails. */
bool work_tree_git_read(const char *tree, const char *const *words, struct text *output);
/* The object id that git prints first: "" if it prints nothing, and NULL if it fails. */
char *work_tree_git_id(const char *tree, const char *const *words);
/* Runs git unconfined, with the user's filters. Only a command of the user's may do this. */
bool work_tree_git_write(const char *tree, const char *const *words, struct text *output);

struct git_call {
    const char *folder;
    const char *const *words;
    const char *const *variables; /* besides the few that git always gets; may be NULL */
    const struct text *input;     /* may be NULL */
    bool writes;                  /* it runs unconfined, as in work_tree_git_write() */
};

/*
 * The general form, for work that may be long and large. It returns git's status, or -1. Unless
 * that is 0, `error` has git's message. `output` may be NULL.
 */
int work_tree_git_run(struct git_call call, struct text *output, struct error *error);
