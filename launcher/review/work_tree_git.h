/* Asks the host's git about a work tree that a box could write. Callers own the results. */
#pragma once

#include "base/text.h"

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs git confined, and appends what it prints. False if it fails. */
bool work_tree_git_read(const char *tree, const char *const *words, struct text *output);
/* The object id that git prints first: "" if it prints nothing, and NULL if it fails. */
char *work_tree_git_id(const char *tree, const char *const *words);
/* Runs git unconfined, with the user's filters. Only a command of the user's may do this. */
bool work_tree_git_write(const char *tree, const char *const *words, struct text *output);
