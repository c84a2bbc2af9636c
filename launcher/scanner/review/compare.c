/* SPDX-License-Identifier: MIT */
#include "scanner/review/compare.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/review/contents.h"
#include "scanner/review/staged.h"

enum {
    MAX_DIGESTED_BYTES = 1 << 20,
};

/* The start's record of a folder's mode and inode number, or NULL. */
static const struct base *folder_at_start(const struct comparison *comparison, const char *path)
{
    const struct base *first = table_get_string(&comparison->start, path);

    return first && S_ISDIR(first->mode) ? first : NULL;
}

/* Whether the host may have put this folder here during the run. That changes its parent too. */
static bool was_moved(const struct comparison *comparison, const struct place *above,
                      const char *path, const struct stat *folder)
{
    const struct base *first = folder_at_start(comparison, path);

    if (!review_is_recent(comparison->request.started, folder->st_ctim) ||
        (above && above->host_side == HOST_QUIET))
        return false;
    /* Format 1 recorded no start. Renaming a folder leaves its modification time behind. */
    if (comparison->request.format == 1)
        return memcmp(&folder->st_ctim, &folder->st_mtim, sizeof(folder->st_ctim)) != 0;
    return !first || first->digest != folder->st_ino;
}

/* Whether a path that the host lacks now may have been there at the start. */
static bool may_have_existed(const struct comparison *comparison, const struct place *place,
                             const char *path)
{
    return place->first_names == NAMES_UNKNOWN || table_get_string(&comparison->start, path);
}

static enum host_side host_side_of(const struct comparison *comparison, const struct place *place,
                                   const struct place *above, const struct stat *host)
{
    if ((above && above->host_side == HOST_MOVED) ||
        was_moved(comparison, above, place->path, host))
        return HOST_MOVED;
    return review_is_recent(comparison->request.started, host->st_ctim) ? HOST_RELISTED
                                                                        : HOST_QUIET;
}

void compare_enter(const struct comparison *comparison, struct place *place,
                   const struct place *above)
{
    bool may_have_lost = above && may_have_existed(comparison, above, place->path);
    struct stat host;

    if (fstat(place->host, &host) == 0) {
        place->host_side = host_side_of(comparison, place, above, &host);
        may_have_lost = place->host_side != HOST_QUIET;
    }
    place->first_names =
        place_first_names(above ? above->first_names : NAMES_UNKNOWN,
                          table_get_string(&comparison->start, place->path), may_have_lost);
}

static mode_t carried(mode_t mode)
{
    return mode & (S_IFMT | ACCESSPERMS | (S_ISDIR(mode) ? S_ISVTX : 0));
}

static bool same_target(const struct pair *pair)
{
    char first[PATH_MAX];
    char second[PATH_MAX];
    ssize_t length = readlinkat(pair->place->upper, pair->name, first, PATH_MAX);

    return length > 0 && readlinkat(pair->place->host, pair->name, second, PATH_MAX) == length &&
           memcmp(first, second, (size_t)length) == 0;
}

static bool is_same(const struct pair *pair)
{
    mode_t mode = pair->box.st_mode;

    if (pair->part == PART_INDEX && mode && S_ISREG(pair->host.st_mode)) {
        uint64_t staged = staged_digest(pair->place->upper, pair->place->host, REVIEW_FORMAT);
        if (staged && staged == staged_digest(pair->place->host, -1, REVIEW_FORMAT))
            return true;
    }
    if (carried(mode) != carried(pair->host.st_mode))
        return false;
    if (S_ISREG(mode))
        return pair->box.st_size == pair->host.st_size &&
               contents_equal(pair->place->upper, pair->place->host, pair->name);
    return !S_ISLNK(mode) || same_target(pair);
}

static uint64_t staged_on_host(const struct comparison *comparison, const struct pair *pair)
{
    return pair->part == PART_INDEX
               ? staged_digest(pair->place->host, -1, comparison->request.format)
               : 0;
}

/*
 * A digest of the contents lets the host save a file unchanged. A file that is large or is to be
 * deleted gets only a stamp, since such files may be most of the workspace. A file with hard links
 * is always read, since a change to another link moves its change time.
 */
static uint64_t host_digest(const struct comparison *comparison, const struct pair *pair)
{
    if (pair->host.st_nlink == 1 &&
        !review_is_recent(comparison->request.started, pair->host.st_ctim) &&
        (!pair->box.st_mode || pair->host.st_size > MAX_DIGESTED_BYTES))
        return file_change_stamp(&pair->host);
    return staged_on_host(comparison, pair)
               ?: contents_digest(pair->place->host, pair->name, &pair->host);
}

/* An edit can keep a file's size and modification time, but not its change time. */
static bool host_matches(const struct comparison *comparison, const struct pair *pair,
                         uint64_t digest)
{
    if (!pair->host.st_mode || S_ISDIR(pair->host.st_mode))
        return true;
    if (digest == file_change_stamp(&pair->host))
        return !review_is_recent(comparison->request.started, pair->host.st_ctim);
    return digest == (staged_on_host(comparison, pair)
                          ?: contents_digest(pair->place->host, pair->name, &pair->host));
}

/* Whether the last run under --from began with the host's present version of a file in view. */
static bool was_seen_later(const struct comparison *comparison, const struct pair *pair)
{
    return comparison->continued.tv_sec && pair->part == PART_NONE &&
           pair->place->box_side == BOX_ADDS &&
           !table_get_string(&comparison->earlier, pair->path) &&
           !review_is_recent(comparison->continued, pair->host.st_ctim);
}

static bool is_contested(const struct comparison *comparison, const struct pair *pair)
{
    const struct base *folder = folder_at_start(comparison, pair->path);

    if (S_ISDIR(pair->host.st_mode))
        return was_moved(comparison, pair->place, pair->path, &pair->host) ||
               (folder ? folder->mode != pair->host.st_mode
                       : review_is_recent(comparison->request.started, pair->host.st_ctim));
    if (pair->host.st_mode)
        return pair->place->host_side == HOST_MOVED ||
               (review_is_recent(comparison->request.started, pair->host.st_ctim) &&
                !was_seen_later(comparison, pair));
    /* Bringing back a reflog or a message undoes nothing. */
    return pair->part != PART_SCRATCH && may_have_existed(comparison, pair->place, pair->path);
}

static struct base base_from_start(const struct comparison *comparison, const struct pair *pair,
                                   bool same)
{
    const struct base *folder = folder_at_start(comparison, pair->path);
    autofree char *key = base_list_key(pair->place->path, "index", "");
    const struct base *index =
        pair->part == PART_INDEX ? table_get_string(&comparison->start, key) : NULL;
    struct base base = {BASE_SAME, carried(pair->host.st_mode), 0};

    /* overlayfs copies a folder as soon as the box writes in it. */
    if (same || (folder && carried(folder->mode) == carried(pair->box.st_mode)))
        return base;
    if (index && index->digest && pair->box.st_mode && S_ISREG(base.mode)) {
        bool refreshed =
            index->digest == staged_digest(pair->place->upper, pair->place->host, REVIEW_FORMAT);
        return (struct base){refreshed ? BASE_SAME : BASE_KNOWN, base.mode, index->digest};
    }
    const struct base *earlier = table_get_string(&comparison->earlier, pair->path);
    if (earlier && earlier->state != BASE_SAME)
        return *earlier;
    if (is_contested(comparison, pair))
        return (struct base){BASE_CONTESTED, base.mode, 0};
    return (struct base){BASE_KNOWN, base.mode, host_digest(comparison, pair)};
}

static bool is_conflict(const struct comparison *comparison, const struct pair *pair,
                        struct base base)
{
    mode_t box = pair->box.st_mode;
    mode_t host = carried(pair->host.st_mode);

    /* The box only wrote inside a folder that the host has removed since. */
    if (!host && S_ISDIR(box) && base.state == BASE_SAME)
        return false;
    if ((comparison->request.resumed || pair->part != PART_NONE) &&
        place_is_in_passing(base.mode, host, box))
        return false;
    return base.state != BASE_KNOWN || host != base.mode ||
           !host_matches(comparison, pair, base.digest);
}

static enum fate fate_of(const struct comparison *comparison, const struct pair *pair,
                         struct base base)
{
    if (pair->place->withheld || string_equal(pair->name, comparison->request.staging) ||
        marks_protect(&comparison->marks, pair->path, pair->box.st_mode))
        return FATE_PROTECTED;
    if (pair->part == PART_OBJECT || !is_conflict(comparison, pair, base))
        return FATE_APPLIES;
    return pair->part == PART_SCRATCH && pair->place->box_side != BOX_DISPLACES ? FATE_NONE
                                                                                : FATE_CONFLICTS;
}

struct file_change compare_pair(const struct comparison *comparison, const struct pair *pair,
                                struct base *base)
{
    const struct base *known = table_get_string(&comparison->bases, pair->path);
    bool box_folder = S_ISDIR(pair->box.st_mode);
    bool host_folder = S_ISDIR(pair->host.st_mode);
    struct file_change change = {
        .layer = comparison->layer,
        .path = pair->path,
        .fate = FATE_NONE,
        .part = pair->part,
        .old_mode = carried(pair->host.st_mode),
        .new_mode = carried(pair->box.st_mode),
        .git = pair->place->git,
        .in_the_way = pair->place->box_side == BOX_DISPLACES ||
                      (pair->box.st_mode && pair->host.st_mode && box_folder != host_folder),
    };

    *base = known ? *known : (struct base){.state = BASE_CONTESTED};
    file_change_note_host(&change, &pair->host);
    /* A folder that the box did not change must still be there for what it put inside. */
    if (base->state == BASE_SAME && (!box_folder || host_folder))
        return change;
    bool same = is_same(pair);
    if (comparison->sealing)
        *base = base_from_start(comparison, pair, same);
    if (!same && (!comparison->sealing || base->state != BASE_SAME))
        change.fate = fate_of(comparison, pair, *base);
    return change;
}
