#include "supervisor/review_judge.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY,
};

bool review_judge_protects(const struct review *review, const char *path, mode_t mode)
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

/* Some file systems keep only whole seconds. */
bool review_judge_is_recent(const struct review *review, struct timespec time)
{
    struct timespec start = review->started;

    return time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec
                                       : time.tv_nsec == 0 || time.tv_nsec > start.tv_nsec;
}

/* Renaming a folder, or changing its mode, leaves its modification time behind. */
bool review_judge_was_moved(const struct review *review, const struct stat *folder)
{
    return review_judge_is_recent(review, folder->st_ctim) &&
           memcmp(&folder->st_ctim, &folder->st_mtim, sizeof(folder->st_ctim)) != 0;
}

static mode_t carried(mode_t mode)
{
    return mode & (S_IFMT | ACCESSPERMS | (S_ISDIR(mode) ? S_ISVTX : 0));
}

static bool same_bytes(const struct pair *pair)
{
    static char first[1 << 16];
    static char second[sizeof(first)];
    autoclose int box = file_open_exact(pair->place->upper, pair->name, READ_FLAGS, 0);
    autoclose int host = file_open_exact(pair->place->host, pair->name, READ_FLAGS, 0);

    for (off_t at = 0; at < pair->box.st_size;) {
        ssize_t count = pread(box, first, sizeof(first), at);
        if (count <= 0 || pread(host, second, (size_t)count, at) != count ||
            memcmp(first, second, (size_t)count) != 0)
            return false;
        at += count;
    }
    return true;
}

static bool same_target(const struct pair *pair)
{
    char first[PATH_MAX];
    char second[PATH_MAX];
    ssize_t length = readlinkat(pair->place->upper, pair->name, first, PATH_MAX);

    return length > 0 && readlinkat(pair->place->host, pair->name, second, PATH_MAX) == length &&
           memcmp(first, second, (size_t)length) == 0;
}

static uint64_t index_digest(int folder, const char *name)
{
    autoclose int fd = file_open_exact(folder, name, READ_FLAGS, 0);

    return fd < 0 ? 0 : review_digest_index(fd);
}

static bool is_same(const struct pair *pair)
{
    mode_t mode = pair->box.st_mode;

    if (pair->part == PART_INDEX && mode && S_ISREG(pair->host.st_mode)) {
        uint64_t staged = index_digest(pair->place->upper, pair->name);
        if (staged && staged == index_digest(pair->place->host, pair->name))
            return true;
    }
    if (carried(mode) != carried(pair->host.st_mode))
        return false;
    if (S_ISREG(mode))
        return pair->box.st_size == pair->host.st_size && same_bytes(pair);
    return !S_ISLNK(mode) || same_target(pair);
}

/* The name within the nearest git folder, or "". */
static const char *git_name(const struct pair *pair)
{
    return pair->place->git ? pair->path + pair->place->git + 1 : "";
}

/* What a ref that only the box has a file for stands at in the host's packed-refs; or NULL. */
static const char *packed_on_host(const struct pair *pair)
{
    if (pair->host.st_mode || !S_ISREG(pair->box.st_mode) || !string_after(git_name(pair), "refs/"))
        return NULL;
    return table_get_string(&review_git_load_refs(pair->place->packed)->of_host.ids,
                            git_name(pair));
}

/* Whether the box's file would hide no more than the box's own packed-refs has for that ref. */
static bool is_packed_alike(const struct pair *pair)
{
    const char *id = packed_on_host(pair);

    return id &&
           string_equal(id, table_get_string(&pair->place->packed->of_box.ids, git_name(pair)));
}

/* Whether the host has since written a file for a ref that the box moved in its packed-refs. */
static bool is_overshadowed(const struct judge *judge, const struct pair *pair)
{
    if (!string_equal(git_name(pair), PACKED_REFS))
        return false;
    const struct packed_refs *packed = review_git_load_refs(pair->place->packed);
    struct stat info;

    vec_each (name, &packed->of_box.names) {
        if (string_equal(table_get_string(&packed->of_box.ids, *name),
                         table_get_string(&packed->of_host.ids, *name)))
            continue;
        autoclose int own = file_open_exact(packed->upper, *name, O_PATH, 0);
        autoclose int host =
            own < 0 && errno == ENOENT ? file_open_exact(packed->host, *name, O_PATH, 0) : -1;
        if (host >= 0 && fstat(host, &info) == 0 &&
            review_judge_is_recent(judge->review, info.st_ctim))
            return true;
    }
    return false;
}

/* What is to be deleted is not read, since that may be most of the workspace. */
static uint64_t host_digest(const struct pair *pair)
{
    if (!pair->box.st_mode)
        return review_digest_stamp(&pair->host);
    if (packed_on_host(pair))
        return review_digest_string(packed_on_host(pair));
    uint64_t staged = pair->part == PART_INDEX && S_ISREG(pair->host.st_mode)
                          ? index_digest(pair->place->host, pair->name)
                          : 0;
    return staged ? staged : review_digest_contents(pair->place->host, pair->name, &pair->host);
}

static bool is_contested(const struct judge *judge, const struct pair *pair)
{
    const struct review *review = judge->review;

    if (S_ISDIR(pair->host.st_mode))
        return review_judge_was_moved(review, &pair->host);
    if (pair->host.st_mode)
        return pair->place->host_moved || review_judge_is_recent(review, pair->host.st_ctim);
    return packed_on_host(pair) &&
           review_judge_is_recent(review, pair->place->packed->of_host.changed);
}

static struct base base_by_time(const struct judge *judge, const struct pair *pair, bool same)
{
    struct base base = {BASE_SAME, carried(pair->host.st_mode), 0};

    if (same)
        return base;
    uint64_t first = pair->box.st_mode && string_equal(pair->path, judge->index.path)
                         ? review_digest_index(judge->index.fd)
                         : 0;
    if (first && S_ISREG(base.mode)) {
        bool refreshed = first == index_digest(pair->place->upper, pair->name);
        return (struct base){refreshed ? BASE_SAME : BASE_KNOWN, base.mode, first};
    }
    return (struct base){is_contested(judge, pair) ? BASE_CONTESTED : BASE_KNOWN, base.mode,
                         host_digest(pair)};
}

static bool is_conflict(const struct pair *pair, struct base base)
{
    mode_t box = pair->box.st_mode;
    mode_t host = carried(pair->host.st_mode);

    /* These three are also the states that an interrupted `apply` leaves. */
    if (!host && (S_ISDIR(box) || S_ISDIR(base.mode)))
        return false;
    if (S_ISDIR(host) && S_ISDIR(box) && !S_ISDIR(base.mode))
        return false;
    if (!base.mode && is_packed_alike(pair))
        return false;
    return base.state != BASE_KNOWN || host != base.mode || host_digest(pair) != base.digest;
}

static enum fate fate_of(const struct judge *judge, const struct pair *pair, struct base base)
{
    if (pair->place->barred || review_judge_protects(judge->review, pair->path, pair->box.st_mode))
        return FATE_PROTECTED;
    if (pair->part == PART_OBJECT || (!is_conflict(pair, base) && !is_overshadowed(judge, pair)))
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
        .stamp = review_digest_stamp(&pair->host),
        .in_the_way = pair->place->in_the_way ||
                      (pair->box.st_mode && pair->host.st_mode && box_folder != host_folder),
        .base = known ? *known : (struct base){.state = BASE_CONTESTED},
    };

    /* A folder that the box did not change must still be there for what it put inside. */
    if (change.base.state == BASE_SAME && (!box_folder || host_folder))
        return change;
    bool same = is_same(pair);
    if (!judge->sealed)
        change.base = base_by_time(judge, pair, same);
    if (!same && (judge->sealed || change.base.state != BASE_SAME))
        change.fate = fate_of(judge, pair, change.base);
    return change;
}
