/* SPDX-License-Identifier: MIT */
/* Decides for one name whether the box changed it, whether the host did too, and what follows. */
#pragma once

#include "proto/review_proto.h"
#include "scanner/review/place.h"

struct comparison {
    struct review_request request;
    review_layers layers;
    mark_list marks;
    struct table start;        /* struct base by path, from REVIEW_START */
    struct table earlier;      /* the same from REVIEW_EARLIER */
    struct timespec continued; /* when the last run under --from began, or zero */
    struct table bases;        /* the same from REVIEW_BASE */
    /*
     * While there is no base, its text is collected here. The start and the host's times must then
     * tell what the host has changed. Otherwise this is NULL.
     */
    struct text *sealing;
    unsigned layer; /* the one being compared */
    file_changes changes;
};

/* One name in a place. An absent side has a mode of 0. */
struct pair {
    const struct place *place;
    const char *name;
    char *path;
    struct stat box;
    struct stat host;
    enum git_part part;
};

/*
 * The change borrows the pair's path. Its fate is FATE_NONE if there is nothing to do. `base` gets
 * what the host had there when the box ended.
 */
struct file_change compare_pair(const struct comparison *comparison, const struct pair *pair,
                                struct base *base);
/* Fills in what the start and the host's times tell about a place. `above` is NULL for a layer. */
void compare_enter(const struct comparison *comparison, struct place *place,
                   const struct place *above);
