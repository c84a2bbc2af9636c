/* SPDX-License-Identifier: MIT */
/* A folder that is being compared, and the rules that give its state. */
#pragma once

#include "formats/base_list.h"

/* What the box's side of a folder does to the host's. */
enum box_side {
    BOX_ADDS,      /* a name that the box's side lacks is unchanged */
    BOX_HIDES,     /* such a name was deleted */
    BOX_DISPLACES, /* the same, and a file takes the place of a folder here or above, or the reverse
                    */
};

/* What the host did to a folder during the run. */
enum host_side {
    HOST_QUIET,
    HOST_RELISTED, /* it added or removed a name */
    HOST_MOVED,    /* it put this folder or a parent here, so old times inside prove nothing */
};

/* What is known of the names that the host's folder had at the start. */
enum first_names {
    NAMES_LISTED,     /* the start has them all */
    NAMES_ALL_REMAIN, /* it has not, but the host has removed none */
    NAMES_UNKNOWN,    /* any name that the host lacks now may have been there */
};

/* What the box did with the nearest repository. */
enum repository {
    REPOSITORY_GONE,   /* it deleted it, or there is none */
    REPOSITORY_KEPT,   /* it is still there in the box, or it is protected */
    REPOSITORY_SHARED, /* this is its git folder, which both sides use, so refs are merged */
};

struct place {
    const char *path;
    int upper; /* each is -1 if that side has no folder */
    int host;
    unsigned depth;
    size_t git; /* the length of the nearest git folder's path, or 0 */
    enum box_side box_side;
    enum host_side host_side;
    enum first_names first_names;
    enum repository repository;
    bool withheld; /* it is protected and the host lacks it, so nothing in it can be applied */
};

/* What the upper layer has at a folder's name. */
enum upper_entry {
    UPPER_NO_FOLDER,
    UPPER_OPAQUE,
    UPPER_MERGED,
};

/* `base` is the host's mode at that name when the box ended. */
enum box_side place_box_side(enum box_side above, enum upper_entry upper, mode_t base,
                             bool in_the_way);
/*
 * `first` is the start's entry for the folder, or NULL. `may_have_lost` says what the times tell.
 */
enum first_names place_first_names(enum first_names above, const struct base *first,
                                   bool may_have_lost);
/*
 * Whether the host's mode is one that an interrupted `apply` leaves on the way from `base` to
 * `box`. git also makes and removes its folders at will.
 */
bool place_is_in_passing(mode_t base, mode_t host, mode_t box);

/* Whether a folder has a HEAD. `folder` may be -1. */
bool place_has_head(int folder);
/* Whether git keeps a repository's or a worktree's state at this path, if it has a HEAD. */
bool place_may_be_git(const char *path, size_t outer_git_length);
