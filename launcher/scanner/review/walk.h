/* Compares what a box wrote with the host as it is now. Nothing is followed through a symlink. */
#pragma once

#include "formats/base_list.h"
#include "scanner/review/staged.h"

/* With the review's id after it, the name under which `apply` prepares files. */
#define REVIEW_STAGING ".agentjail-apply-"

enum fate {
    FATE_APPLIES,
    FATE_CONFLICTS, /* the host has changed it too */
    FATE_PROTECTED, /* it is withheld: never applied, and kept in the review */
    FATE_NONE,      /* no change; only while sealing */
};

struct change {
    const struct review_layer *layer;
    char *path; /* on the host */
    enum fate fate;
    enum git_part part;
    mode_t old_mode; /* the host's now, and the box's; 0 for nothing */
    mode_t new_mode;
    size_t git;              /* the length of the nearest git folder's path, or 0 */
    uint64_t stamp;          /* review_digest_stamp() of the host's, */
    struct timespec changed; /* and its change time, unless it has other names */
    struct text contents;    /* PART_REF: "-OLD" and "+NEW" lines; PART_REF_STORE: the new file */
    bool shown;      /* it is worth a line; git's bookkeeping is not, nor a folder with contents */
    bool in_the_way; /* what the host has must go before something else can take its place */
    struct base base;
};

/* A folder comes before what it holds, and names are sorted. */
typedef VEC(struct change) changes;

/*
 * Lists the changes, or dies. They last as long as the process. The layers must be open. If the
 * review has no base yet, `new_base` gets the text of one, for a caller that holds the lock to
 * save.
 */
changes review_scan(const struct review *review, struct text *new_base);

/* The path relative to the change's layer. */
const char *change_name(const struct change *change);
/* Notes which file the host has, so that `apply` can tell whether it is still that one. */
void change_note_host(struct change *change, const struct stat *host);
/* How many are shown; with `withheld`, of those that are protected, and otherwise of the rest. */
size_t changes_count(const changes *list, bool withheld);
/* Whether it is at or beneath a watched path, or is a link on the way to one. */
bool change_is_watched(const struct review *review, const struct change *change);
