/* SPDX-License-Identifier: MIT */
/*
 * Runs the host's git on a review. Whatever parses the box's objects or index is confined, and what
 * it prints enters a repository only through the checks that a fetch from a stranger would get.
 */
#pragma once

#include "review/review_store.h"
#include "review/work_tree_git.h"

/* The workspace's own repository, as the host has it. */
struct review_repository {
    char *git;    /* NULL if the workspace is not the top of one */
    char *common; /* the same, but for a linked worktree */
};

const struct review_repository *review_git_repository(const struct review *review);

/* The work tree that git finds from the workspace, which may be a folder of it. */
struct review_tree {
    char *git;    /* NULL if there is none, or if it ignores the whole workspace */
    char *prefix; /* from its top to the workspace: "", or with a final slash */
};

const struct review_tree *review_git_tree(const struct review *review);

/* The box's version of a host path, if it wrote one of this type there; or NULL. */
char *review_git_upper(const struct review *review, const char *path, mode_t type);
/* An empty folder in the review's own, until review_git_tidy(); or dies. */
char *review_git_scratch(const struct review *review, const char *name);
/* The same, made a bare repository with none but git's default settings. */
char *review_git_scratch_repository(const struct review *review, const char *name,
                                    size_t id_length);
void review_git_tidy(const struct review *review);

/* Runs git, and appends what it prints; or dies with git's own message. */
void review_git_must(struct git_call call, struct text *output);
/* The same for one line, without its newline. */
char *review_git_line(struct git_call call);
/* The variable that has git borrow the objects of the git folder `repository`. */
char *review_git_borrowing(const char *repository);

#define each_name(name, list) \
    for (const char *(name) = (list)->data; (name) && (name) < (list)->data + (list)->length; \
         (name) += strlen(name) + 1)
