/* Compares what a box wrote with the host as it is now. Nothing is followed through a symlink. */
#pragma once

#include "supervisor/review_base.h"
#include "supervisor/review_git.h"

/* With the review's id after it, the name under which `apply` prepares files. No change has it. */
#define REVIEW_STAGING ".agentjail-apply-"

enum fate {
    FATE_APPLIES,
    FATE_CONFLICTS, /* the host has changed it too */
    FATE_PROTECTED, /* it is never applied */
    FATE_NONE,      /* no change; only while sealing */
};

struct change {
    const struct review_layer *layer;
    char *path; /* on the host */
    enum fate fate;
    enum git_part part;
    mode_t old_mode; /* the host's now, and the box's; 0 for nothing */
    mode_t new_mode;
    uint64_t stamp;  /* review_digest_stamp() of the host's */
    bool in_the_way; /* what the host has must go before something else can take its place */
    struct base base;
};

/* A folder comes before what it holds, and names are sorted. */
typedef VEC(struct change) changes;

/* git's index as it was when the box started. */
struct first_index {
    const char *path;
    int fd; /* or -1 */
};

/* Records the review's base, unless it has one. It must be locked, with its layers open. */
void review_scan_seal(const struct review *review, struct first_index index);
/* Lists the changes, or dies. They last as long as the process. */
changes review_scan(const struct review *review);

/* The path relative to the change's layer. */
const char *change_name(const struct change *change);
/* Whether it is worth a line: git's bookkeeping is not, nor a folder, if its contents show it. */
bool change_is_shown(const changes *list, const struct change *change);
/* Whether it is at or beneath a watched path, or is a link on the way to one. */
bool change_is_watched(const struct review *review, const struct change *change);
