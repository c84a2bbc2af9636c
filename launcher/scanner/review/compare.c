#include "scanner/review/compare.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/review/contents.h"
#include "scanner/review/start.h"

enum {
    MAX_DIGESTED_BYTES = 1 << 20,
};

bool review_compare_protects(const struct review *review, const char *path, mode_t mode)
{
    const struct review_mark *nearest = NULL;

    vec_each (mark, &review->marks) {
        if (mark->kind == MARK_PINNED && mode && !S_ISDIR(mode) && string_equal(mark->path, path))
            return true;
        /* A link on the way would put whatever it leads to at the protected path. */
        if (mark->kind == MARK_PROTECTED && S_ISLNK(mode) && path_within(mark->path, path))
            return true;
        if (mark->kind != MARK_PINNED && mark->kind != MARK_WATCHED &&
            path_within(path, mark->path) &&
            (!nearest || strlen(mark->path) > strlen(nearest->path)))
            nearest = mark;
    }
    return nearest && nearest->kind != MARK_OPEN;
}

/* The start's record of a folder's mode and inode number, or NULL. */
static const struct base *folder_at_start(const struct judge *judge, const char *path)
{
    const struct base *first = table_get_string(&judge->start, path);

    return first && S_ISDIR(first->mode) ? first : NULL;
}

/* Whether the host may have put this folder here during the run. That changes its parent too. */
static bool was_moved(const struct judge *judge, const struct place *above, const char *path,
                      const struct stat *folder)
{
    const struct base *first = folder_at_start(judge, path);

    if (!review_base_is_recent(judge->review, folder->st_ctim) || (above && !above->host_listed))
        return false;
    /* Format 1 recorded no start. Renaming a folder leaves its modification time behind. */
    if (judge->review->format == 1)
        return memcmp(&folder->st_ctim, &folder->st_mtim, sizeof(folder->st_ctim)) != 0;
    return !first || first->digest != folder->st_ino;
}

/* Whether a path that the host lacks now may have been there at the start. */
static bool may_have_existed(const struct judge *judge, const struct place *place, const char *path)
{
    return place->may_have_lost || table_get_string(&judge->start, path);
}

void review_compare_enter(const struct judge *judge, struct place *place, const struct place *above)
{
    const struct base *first = table_get_string(&judge->start, place->path);
    struct stat host;

    if (first)
        place->known = first->state == BASE_LISTED || (first->mode && !S_ISDIR(first->mode));
    else
        place->known = above && above->known;
    if (fstat(place->host, &host) == 0) {
        place->host_moved |= was_moved(judge, above, place->path, &host);
        place->host_listed = review_base_is_recent(judge->review, host.st_ctim);
        place->may_have_lost = place->host_moved || place->host_listed;
    } else {
        place->may_have_lost = above && may_have_existed(judge, above, place->path);
    }
    place->may_have_lost &= !place->known;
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
        uint64_t staged =
            review_git_digest_index(pair->place->upper, pair->place->host, REVIEW_FORMAT);
        if (staged && staged == review_git_digest_index(pair->place->host, -1, REVIEW_FORMAT))
            return true;
    }
    if (carried(mode) != carried(pair->host.st_mode))
        return false;
    if (S_ISREG(mode))
        return pair->box.st_size == pair->host.st_size &&
               review_read_same(pair->place->upper, pair->place->host, pair->name);
    return !S_ISLNK(mode) || same_target(pair);
}

static uint64_t staged_on_host(const struct judge *judge, const struct pair *pair)
{
    return pair->part == PART_INDEX
               ? review_git_digest_index(pair->place->host, -1, judge->review->format)
               : 0;
}

/*
 * Contents let the host save a file unchanged. What is large or is to be deleted is not read, since
 * that may be most of the workspace; but a file with other names has no change time of its own.
 */
static uint64_t host_digest(const struct judge *judge, const struct pair *pair)
{
    if (pair->host.st_nlink == 1 && (!pair->box.st_mode || pair->host.st_size > MAX_DIGESTED_BYTES))
        return review_digest_stamp(&pair->host);
    return staged_on_host(judge, pair)
               ?: review_digest_contents(pair->place->host, pair->name, &pair->host);
}

/* An edit can keep a file's size and modification time, but not its change time. */
static bool host_matches(const struct judge *judge, const struct pair *pair, uint64_t digest)
{
    if (!pair->host.st_mode || S_ISDIR(pair->host.st_mode))
        return true;
    if (digest == review_digest_stamp(&pair->host))
        return !review_base_is_recent(judge->review, pair->host.st_ctim);
    return digest == (staged_on_host(judge, pair)
                          ?: review_digest_contents(pair->place->host, pair->name, &pair->host));
}

static bool is_contested(const struct judge *judge, const struct pair *pair)
{
    const struct base *folder = folder_at_start(judge, pair->path);

    if (S_ISDIR(pair->host.st_mode))
        return was_moved(judge, pair->place, pair->path, &pair->host) ||
               (folder ? folder->mode != pair->host.st_mode
                       : review_base_is_recent(judge->review, pair->host.st_ctim));
    if (pair->host.st_mode)
        return pair->place->host_moved || review_base_is_recent(judge->review, pair->host.st_ctim);
    /* Bringing back a reflog or a message undoes nothing. */
    return pair->part != PART_SCRATCH && may_have_existed(judge, pair->place, pair->path);
}

static struct base base_from_start(const struct judge *judge, const struct pair *pair, bool same)
{
    const struct base *folder = folder_at_start(judge, pair->path);
    autofree char *key = review_start_key(pair->place->path, "index", "");
    const struct base *index =
        pair->part == PART_INDEX ? table_get_string(&judge->start, key) : NULL;
    struct base base = {BASE_SAME, carried(pair->host.st_mode), 0};

    /* overlayfs copies a folder as soon as the box writes in it. */
    if (same || (folder && carried(folder->mode) == carried(pair->box.st_mode)))
        return base;
    if (index && index->digest && pair->box.st_mode && S_ISREG(base.mode)) {
        bool refreshed = index->digest == review_git_digest_index(pair->place->upper,
                                                                  pair->place->host, REVIEW_FORMAT);
        return (struct base){refreshed ? BASE_SAME : BASE_KNOWN, base.mode, index->digest};
    }
    if (is_contested(judge, pair))
        return (struct base){BASE_CONTESTED, base.mode, 0};
    return (struct base){BASE_KNOWN, base.mode, host_digest(judge, pair)};
}

static bool is_conflict(const struct judge *judge, const struct pair *pair, struct base base)
{
    mode_t box = pair->box.st_mode;
    mode_t host = carried(pair->host.st_mode);
    /* An interrupted `apply` leaves these states, and git makes and removes folders at will. */
    bool in_passing = judge->resumed || pair->part != PART_NONE;

    if (!host && S_ISDIR(box) && (in_passing || base.state == BASE_SAME))
        return false;
    if (in_passing &&
        (host ? S_ISDIR(host) && S_ISDIR(box) && !S_ISDIR(base.mode) : S_ISDIR(base.mode)))
        return false;
    return base.state != BASE_KNOWN || host != base.mode || !host_matches(judge, pair, base.digest);
}

static enum fate fate_of(const struct judge *judge, const struct pair *pair, struct base base)
{
    if (pair->place->barred ||
        string_equal(string_after(pair->name, REVIEW_STAGING), judge->review->id) ||
        review_compare_protects(judge->review, pair->path, pair->box.st_mode))
        return FATE_PROTECTED;
    if (pair->part == PART_OBJECT || !is_conflict(judge, pair, base))
        return FATE_APPLIES;
    return pair->part == PART_SCRATCH && !pair->place->in_the_way ? FATE_NONE : FATE_CONFLICTS;
}

struct change review_judge(const struct judge *judge, const struct pair *pair)
{
    const struct base *known = table_get_string(&judge->bases, pair->path);
    bool box_folder = S_ISDIR(pair->box.st_mode);
    bool host_folder = S_ISDIR(pair->host.st_mode);
    struct change change = {
        .layer = judge->layer,
        .path = pair->path,
        .fate = FATE_NONE,
        .part = pair->part,
        .old_mode = carried(pair->host.st_mode),
        .new_mode = carried(pair->box.st_mode),
        .git = pair->place->git,
        .in_the_way = pair->place->in_the_way ||
                      (pair->box.st_mode && pair->host.st_mode && box_folder != host_folder),
        .base = known ? *known : (struct base){.state = BASE_CONTESTED},
    };

    change_note_host(&change, &pair->host);
    /* A folder that the box did not change must still be there for what it put inside. */
    if (change.base.state == BASE_SAME && (!box_folder || host_folder))
        return change;
    bool same = is_same(pair);
    if (judge->sealing)
        change.base = base_from_start(judge, pair, same);
    if (!same && (!judge->sealing || change.base.state != BASE_SAME))
        change.fate = fate_of(judge, pair, change.base);
    return change;
}
