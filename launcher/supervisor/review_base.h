/*
 * The base of a review: how each path that the box touched stood on the host when the box ended.
 * A start may not read the workspace, so until then only the host's change times can tell.
 */
#pragma once

#include <sys/stat.h>

#include "base/table.h"
#include "supervisor/review_store.h"

/* Letters, as they are stored. */
enum base_state {
    BASE_SAME = '=',      /* the box left it as it was */
    BASE_KNOWN = 'b',     /* the box changed what `mode` and `digest` describe */
    BASE_CONTESTED = '!', /* the host changed it too, while the box ran */
};

struct base {
    char state;
    mode_t mode; /* 0 if it was absent */
    uint64_t digest;
};

/* Digests tell the host's own edits apart. They need not stand up to an attacker. */
uint64_t review_digest_stamp(const struct stat *info);
/* Of a small file's bytes or a link's target, so that saving it unchanged is no change. */
uint64_t review_digest_contents(int folder, const char *name, const struct stat *info);
uint64_t review_digest_string(const char *string);
/* Of what an index stages, without the file times that it caches; 0 if it cannot be read. */
uint64_t review_digest_index(int fd);

/* Adds a path to a base's text, which review_base_save() stores; or dies. */
void review_base_add(struct text *text, const char *path, struct base base);
void review_base_save(const struct review *review, struct text *text);
/*
 * Fills `bases` with a struct base for each path. False if none was saved; dies if it is damaged.
 */
bool review_base_load(const struct review *review, struct table *bases);
bool review_base_exists(const struct review *review);
