/*
 * What a review remembers of the host, in two lists of the same form: REVIEW_START, from before the
 * box ran, and REVIEW_BASE, which has each path that the box touched.
 */
#pragma once

#include <sys/stat.h>

#include "base/table.h"
#include "review/review_store.h"

#define REVIEW_START "start"
#define REVIEW_BASE "base"

/* Letters, as they are stored. */
enum base_state {
    BASE_SAME = '=',      /* the box left it as it was */
    BASE_KNOWN = 'b',     /* the host had what `mode` and `digest` describe */
    BASE_CONTESTED = '!', /* the host changed it too, while the box ran */
    BASE_LISTED = 'l',    /* a folder, all of whose names are in the list */
};

struct base {
    char state;
    mode_t mode; /* 0 if it was absent */
    uint64_t digest;
};

/* A list's text is made by adding each path, and then the end. */
void review_base_add(struct text *text, const char *path, struct base base);
void review_base_end(struct text *text);
/* Fills `bases` with a struct base for each path in the text; false if it lacks its end. */
bool review_base_parse(const struct text *text, struct table *bases);
/* The same from a stored list. False if there is none; dies if it is damaged. */
bool review_base_load(const struct review *review, const char *name, struct table *bases);
/* Whether a time of the host's may lie after the run's start. */
bool review_base_is_recent(const struct review *review, struct timespec time);
