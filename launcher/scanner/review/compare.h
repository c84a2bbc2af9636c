/* Decides for one name whether the box changed it, whether the host did too, and what follows. */
#pragma once

#include "scanner/review/walk.h"

struct judge {
    const struct review *review;
    const struct review_layer *layer;
    struct table start; /* struct base by path: REVIEW_START, */
    struct table bases; /* and REVIEW_BASE */
    bool resumed;       /* an `apply` may have left its work half done */
    bool sealing;       /* there is no base yet, so the start and the host's times must tell */
};

/* A folder that is being compared. */
struct place {
    const char *path;
    int upper; /* each is -1 if that side has no folder */
    int host;
    unsigned depth;
    size_t git;         /* the length of the nearest git folder's path, or 0 */
    bool keeps_git;     /* that repository is still there in the box, or protected */
    bool opaque;        /* what the box's side lacks was deleted */
    bool in_the_way;    /* the box has put something else in its place */
    bool barred;        /* it is protected, and the host lacks it */
    bool host_moved;    /* the host put it here during the run, so old times in it prove nothing */
    bool host_listed;   /* the host added or removed a name in it during the run */
    bool known;         /* the start tells which names it had; */
    bool may_have_lost; /* if not, the host may have deleted one */
    bool merges_refs;   /* it is a git folder that both sides have, so refs are compared as refs */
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

/* The change borrows the pair's path. Its fate is FATE_NONE if there is nothing to do. */
struct change review_judge(const struct judge *judge, const struct pair *pair);

/* Whether nothing of this mode may be applied at `path`; a mode of 0 stands for a deletion. */
bool review_compare_protects(const struct review *review, const char *path, mode_t mode);
/* Fills in what the start and the host's times tell about a place. `above` is NULL for a layer. */
void review_compare_enter(const struct judge *judge, struct place *place,
                          const struct place *above);
