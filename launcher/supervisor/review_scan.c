/*
 * overlayfs leaves three things in the upper folder: whole files, a 0:0 device where a name was
 * deleted, and an attribute on a folder that hides the host's folder instead of adding to it.
 */
#include "supervisor/review_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"

enum {
    MAX_DEPTH = 200,
    MAX_CHANGES = 2000000,
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY,
};

struct scan {
    const struct review *review;
    const struct review_layer *layer;
    struct first_index index;
    bool sealed;
    bool sealing;
    struct table bases;
    struct table missing; /* changes, plus one, whose files the host may have deleted */
    changes changes;
};

/* A folder that is being compared. */
struct place {
    const char *path;
    int upper; /* each is -1 if that side has no folder */
    int host;
    unsigned depth;
    size_t git;       /* the length of the nearest git folder's path, or 0 */
    bool keeps_git;   /* that repository is still there in the box, or protected */
    bool opaque;      /* what the box's side lacks was deleted */
    bool in_the_way;  /* the box has put something else in its place */
    bool barred;      /* it is protected, and the host lacks it */
    bool host_moved;  /* the host put it here during the run, so old times in it prove nothing */
    bool host_listed; /* the host added or removed a name in it during the run */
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

const char *change_name(const struct change *change)
{
    return path_relative(change->path, change->layer->root);
}

bool change_is_shown(const changes *list, const struct change *change)
{
    bool old_folder = S_ISDIR(change->old_mode);
    bool new_folder = S_ISDIR(change->new_mode);

    if (change->part > PART_SHOWN)
        return false;
    if (old_folder == new_folder || (change->old_mode && change->new_mode))
        return true;
    return change->part == PART_NONE &&
           (change + 1 == list->items + list->count || !path_within(change[1].path, change->path));
}

bool review_is_marked(const struct review *review, const char *path, enum review_mark_kind kind)
{
    vec_each (mark, &review->marks)
        if (mark->kind == (char)kind && path_within(path, mark->path))
            return true;
    return false;
}

static bool is_protected(const struct review *review, const char *path, mode_t mode)
{
    const struct review_mark *nearest = NULL;

    vec_each (mark, &review->marks) {
        if (mark->kind == MARK_PINNED && mode && !S_ISDIR(mode) && string_equal(mark->path, path))
            return true;
        if (mark->kind != MARK_PINNED && mark->kind != MARK_WATCHED &&
            path_within(path, mark->path) &&
            (!nearest || strlen(mark->path) > strlen(nearest->path)))
            nearest = mark;
    }
    return nearest && nearest->kind != MARK_OPEN;
}

static _Noreturn void give_up(const struct scan *scan, const char *path, const char *cause)
{
    autofree char *escaped = string_escaped(path);

    die("cannot compare %.300s: %s\n"
        "  what the box wrote is in %s\n"
        "  fix: mend that, or `agentjail discard %s`",
        escaped, cause, scan->review->path, scan->review->id);
}

static struct stat look(const struct scan *scan, int folder, const struct pair *pair)
{
    struct stat info = {0};

    if (folder >= 0 && fstatat(folder, pair->name, &info, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        give_up(scan, pair->path, strerror(errno));
    return info;
}

/* Some file systems keep only whole seconds. */
static bool is_since_start(const struct scan *scan, struct timespec time)
{
    struct timespec start = scan->review->started;

    return time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec
                                       : time.tv_nsec == 0 || time.tv_nsec > start.tv_nsec;
}

/* Renaming a folder, or changing its mode, leaves its modification time behind. */
static bool was_moved(const struct scan *scan, const struct stat *folder)
{
    return is_since_start(scan, folder->st_ctim) &&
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

/* What is to be deleted is not read, since that may be most of the workspace. */
static uint64_t host_digest(const struct pair *pair)
{
    if (!pair->box.st_mode)
        return review_digest_stamp(&pair->host);
    uint64_t staged = pair->part == PART_INDEX && S_ISREG(pair->host.st_mode)
                          ? index_digest(pair->place->host, pair->name)
                          : 0;
    return staged ? staged : review_digest_contents(pair->place->host, pair->name, &pair->host);
}

static struct base base_by_time(const struct scan *scan, const struct pair *pair, bool same)
{
    struct base base = {BASE_SAME, carried(pair->host.st_mode), 0};

    if (same)
        return base;
    uint64_t first = pair->box.st_mode && string_equal(pair->path, scan->index.path)
                         ? review_digest_index(scan->index.fd)
                         : 0;
    if (first && S_ISREG(base.mode)) {
        bool refreshed = first == index_digest(pair->place->upper, pair->name);
        return (struct base){refreshed ? BASE_SAME : BASE_KNOWN, base.mode, first};
    }
    bool contested = S_ISDIR(base.mode) ? was_moved(scan, &pair->host)
                                        : base.mode && (pair->place->host_moved ||
                                                        is_since_start(scan, pair->host.st_ctim));
    return (struct base){contested ? BASE_CONTESTED : BASE_KNOWN, base.mode, host_digest(pair)};
}

static bool is_conflict(const struct pair *pair, struct base base)
{
    mode_t box = pair->box.st_mode;
    mode_t host = carried(pair->host.st_mode);

    /* These two are also the states that an interrupted `apply` leaves. */
    if (!host && (S_ISDIR(box) || S_ISDIR(base.mode)))
        return false;
    if (S_ISDIR(host) && S_ISDIR(box) && !S_ISDIR(base.mode))
        return false;
    return base.state != BASE_KNOWN || host != base.mode || host_digest(pair) != base.digest;
}

static enum fate fate_of(const struct scan *scan, const struct pair *pair, struct base base)
{
    if (pair->place->barred || is_protected(scan->review, pair->path, pair->box.st_mode))
        return FATE_PROTECTED;
    if (pair->part == PART_OBJECT || !is_conflict(pair, base))
        return FATE_APPLIES;
    return pair->part == PART_SCRATCH ? FATE_NONE : FATE_CONFLICTS;
}

static struct change judge(const struct scan *scan, const struct pair *pair)
{
    const struct base *known = table_get_string(&scan->bases, pair->path);
    bool box_folder = S_ISDIR(pair->box.st_mode);
    bool host_folder = S_ISDIR(pair->host.st_mode);
    struct change change = {
        .layer = scan->layer,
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
    if (!scan->sealed)
        change.base = base_by_time(scan, pair, same);
    if (!same && (scan->sealed || change.base.state != BASE_SAME))
        change.fate = fate_of(scan, pair, change.base);
    return change;
}

/* An object that the host has is never replaced, and is deleted only with its repository. */
static bool is_left_to_host(const struct pair *pair)
{
    if (pair->part == PART_LOCK)
        return pair->box.st_mode;
    return pair->part == PART_OBJECT && pair->host.st_mode &&
           (pair->box.st_mode || pair->place->keeps_git);
}

static bool holds_head(int folder)
{
    return folder >= 0 && faccessat(folder, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0;
}

static void enter_git(const struct scan *scan, struct place *place)
{
    autofree char *config = path_join(place->path, "config");

    place->git = strlen(place->path);
    place->keeps_git = place->upper >= 0 || is_protected(scan->review, config, 0);
}

static bool is_git_folder(const struct place *place, const struct place *above)
{
    const char *name = above->git ? place->path + above->git + 1 : "";

    return string_equal(path_name(place->path), ".git") ||
           ((string_after(name, "modules/") || string_after(name, "worktrees/")) &&
            (holds_head(place->upper) || holds_head(place->host)));
}

static int open_side(const struct scan *scan, int folder, const struct pair *pair, mode_t mode)
{
    int fd = S_ISDIR(mode) ? file_open_exact(folder, pair->name, O_RDONLY | O_DIRECTORY, 0) : -1;

    if (fd < 0 && S_ISDIR(mode) && errno != ENOENT)
        give_up(scan, pair->path, strerror(errno));
    return fd;
}

static bool is_opaque(int folder)
{
    char value[2];

    return fgetxattr(folder, "user.overlay.opaque", value, sizeof(value)) == 1 && *value == 'y';
}

static bool scan_place(struct scan *scan, const struct place *place);

static bool descend(struct scan *scan, const struct pair *pair, struct change change)
{
    const struct place *above = pair->place;
    autoclose int upper = open_side(scan, above->upper, pair, pair->box.st_mode);
    autoclose int host = open_side(scan, above->host, pair, pair->host.st_mode);
    struct place place = *above;

    place.path = pair->path;
    place.upper = upper;
    place.host = host;
    place.depth++;
    /* A folder that the host made later is not one that the box emptied. */
    place.opaque = upper < 0 || (S_ISDIR(change.base.mode) && (above->opaque || is_opaque(upper)));
    place.in_the_way = change.in_the_way;
    place.barred = change.fate == FATE_PROTECTED && host < 0;
    if (host >= 0) {
        place.host_moved |= was_moved(scan, &pair->host);
        place.host_listed = is_since_start(scan, pair->host.st_ctim);
    }
    if (is_git_folder(&place, above))
        enter_git(scan, &place);
    return scan_place(scan, &place);
}

/* True if the host keeps something at that name which the box has deleted. */
static bool scan_name(struct scan *scan, const struct place *place, const char *name)
{
    autofree char *path = path_join(place->path, name);
    struct pair pair = {.place = place, .name = name, .path = path};
    size_t position = scan->changes.count;

    if (strlen(path) >= PATH_MAX || place->depth > MAX_DEPTH)
        give_up(scan, path, "it is nested too deeply");
    if (position >= MAX_CHANGES)
        give_up(scan, path, "more than 2,000,000 files have changed");
    pair.box = look(scan, place->upper, &pair);
    pair.host = look(scan, place->host, &pair);
    /* A socket is of no use without its server. */
    if (S_ISCHR(pair.box.st_mode) || S_ISBLK(pair.box.st_mode) || S_ISSOCK(pair.box.st_mode))
        pair.box = (struct stat){0};
    if (place->git)
        pair.part = review_git_part(path + place->git + 1,
                                    pair.box.st_mode ? pair.box.st_mode : pair.host.st_mode);
    if (S_ISDIR(pair.host.st_mode) && pair.part != PART_NONE)
        pair.part = PART_SHOWN;
    if (is_left_to_host(&pair))
        return true;

    struct change change = judge(scan, &pair);
    bool folder = S_ISDIR(change.new_mode) || (S_ISDIR(change.old_mode) && change.fate < FATE_NONE);
    if (change.fate != FATE_NONE || scan->sealing) {
        change.path = take_memory(&path);
        vec_push(&scan->changes, change);
    }
    if (scan->sealing && !change.old_mode && !folder && place->host_listed)
        table_put_string(&scan->missing, change.path, (void *)(position + 1));
    bool keeps = folder && descend(scan, &pair, change);
    if (scan->sealing || change.fate == FATE_NONE)
        return change.old_mode != 0;

    /* A folder stays while anything in it does; and it does not come back for nothing. */
    struct change *own = &scan->changes.items[position];
    if (keeps && change.new_mode && !S_ISDIR(change.new_mode)) {
        own->fate = FATE_PROTECTED;
    } else if ((keeps && !change.new_mode) ||
               (change.base.state == BASE_SAME && scan->changes.count == position + 1)) {
        path = own->path;
        memmove(own, own + 1, (--scan->changes.count - position) * sizeof(*own));
    }
    return keeps || change.fate == FATE_PROTECTED;
}

static void add_names(const struct scan *scan, const struct place *place, int folder,
                      strings *names)
{
    autodir DIR *listing = folder < 0 ? NULL : file_open_folder(folder, ".");

    if (folder >= 0 && !listing && errno != ENOENT)
        give_up(scan, place->path, strerror(errno));
    for (const struct dirent *entry; listing && (errno = 0, entry = file_next_entry(listing));)
        if (!string_after(entry->d_name, REVIEW_STAGING))
            vec_push(names, xstrdup(entry->d_name));
    if (listing && errno && errno != ENOENT)
        give_up(scan, place->path, strerror(errno));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool scan_place(struct scan *scan, const struct place *place)
{
    strings names = {0};
    bool keeps = false;

    add_names(scan, place, place->upper, &names);
    if (place->opaque)
        add_names(scan, place, place->host, &names);
    if (names.count > 0)
        qsort(names.items, names.count, sizeof(char *), by_name);
    for (size_t i = 0; i < names.count; i++)
        if (i == 0 || !string_equal(names.items[i], names.items[i - 1]))
            keeps |= scan_name(scan, place, names.items[i]);
    strings_free(&names);
    return keeps;
}

static void scan_layers(struct scan *scan)
{
    vec_each (layer, &scan->review->layers) {
        struct place place = {.path = layer->root, .upper = layer->upper, .host = layer->host};
        struct stat info;

        scan->layer = layer;
        place.host_listed = fstat(layer->host, &info) == 0 && is_since_start(scan, info.st_ctim);
        if (!string_equal(layer->root, scan->review->workspace))
            enter_git(scan, &place);
        scan_place(scan, &place);
    }
}

/* A deleted file leaves no time behind. But git knew it, and its folder has changed. */
static void contest_if_missing(const struct git_index_entry *entry, void *context)
{
    struct scan *scan = context;
    autofree char *path = path_join(scan->review->workspace, entry->name);
    size_t position = (size_t)table_get_string(&scan->missing, path);

    if (position && !entry->skipped && scan->changes.items[position - 1].new_mode)
        scan->changes.items[position - 1].base.state = BASE_CONTESTED;
}

void review_scan_seal(const struct review *review, struct first_index index)
{
    struct scan scan = {.review = review, .index = index, .sealing = true};
    autotext struct text base = {0};

    if (review_base_exists(review))
        return;
    scan_layers(&scan);
    if (scan.missing.count > 0 && index.fd >= 0)
        review_git_read_index(index.fd, contest_if_missing, &scan);
    vec_each (change, &scan.changes) {
        review_base_add(&base, change->path, change->base);
        free(change->path);
    }
    review_base_save(review, &base);
    free(scan.changes.items);
    table_free(&scan.missing, NULL);
}

changes review_scan(const struct review *review)
{
    struct scan scan = {.review = review, .index.fd = -1};

    scan.sealed = review_base_load(review, &scan.bases);
    scan_layers(&scan);
    table_free(&scan.bases, free);
    return scan.changes;
}
