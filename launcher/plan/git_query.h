/* SPDX-License-Identifier: MIT */
/* Asks the user's own git about the workspace. It runs confined, since a box wrote there. */
#pragma once

#include "base/report.h"
#include "base/text.h"

/* One of git's settings, from any of its files or from the environment. */
struct git_value {
    const char *key;
    const char *value;
    bool in_repository;
    const char *file; /* absolute; NULL for the environment */
};

/* Empty when zeroed. The texts may hold credentials. */
struct git_answers {
    struct text remotes; /* the output of `git remote -v` */
    VEC(struct git_value) values;
    struct text listing; /* what `values` point into */
};

#define autoanswers __attribute__((cleanup(git_query_wipe)))
void git_query_wipe(struct git_answers *answers);

bool git_query(const char *git, const char *workspace, struct git_answers *answers,
               struct error *error);
/* The last value of a key, which is in lower case; or NULL. */
const char *git_query_get(const struct git_answers *answers, const char *key);
/* Whether `key` is SECTION.NAME, or SECTION.URL.NAME with a URL that covers `url`. */
bool git_query_covers(const char *key, const char *section, const char *name, const char *url);

/* Whether git takes a setting from the file at `path`. It is asked only once. */
bool git_query_includes(const char *workspace, const char *path);
