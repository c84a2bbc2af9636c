/*
 * overlayfs leaves three things in the upper folder: whole files, a 0:0 device where a name was
 * deleted, and an attribute on a folder that hides the host's folder instead of adding to it.
 */
#include "scanner/review/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "scanner/review/contents.h"
#include "scanner/review/refs.h"
#include "scanner/review/refstore.h"

enum {
    MAX_DEPTH = 200,
    MAX_CHANGES = 2000000,
};

struct scan {
    struct judge judge;
    changes changes;
};

const char *change_name(const struct change *change)
{
    return path_relative(change->path, change->layer->root);
}

void change_note_host(struct change *change, const struct stat *host)
{
    change->stamp = review_digest_stamp(host);
    if (change->stamp && host->st_nlink == 1)
        change->changed = host->st_ctim;
}

size_t changes_count(const changes *list, bool withheld)
{
    size_t count = 0;

    vec_each (change, list)
        count += change->shown && (change->fate == FATE_PROTECTED) == withheld;
    return count;
}

/* A mark's last component may be a pattern. */
static bool is_beneath_mark(const char *path, const char *mark)
{
    const char *pattern = path_name(mark);
    size_t length = (size_t)(pattern - mark);

    return path_within(path, mark) ||
           (strchr(pattern, '*') && strncmp(path, mark, length) == 0 &&
            fnmatch(pattern, path + length, FNM_PATHNAME | FNM_LEADING_DIR) == 0);
}

bool change_is_watched(const struct review *review, const struct change *change)
{
    vec_each (mark, &review->marks)
        if (mark->kind == MARK_WATCHED &&
            (is_beneath_mark(change->path, mark->path) ||
             (S_ISLNK(change->new_mode) && path_within(mark->path, change->path))))
            return true;
    return false;
}

static _Noreturn void give_up(const struct scan *scan, const char *path, const char *cause)
{
    autofree char *escaped = string_escaped(path);

    die_with_fix(error_of("cannot compare %.300s: %s; what the box wrote is in %s", escaped, cause,
                          scan->judge.review->path),
                 "mend that, or `agentjail discard %s`", scan->judge.review->id);
}

static struct stat look(const struct scan *scan, int folder, const struct pair *pair)
{
    struct stat info = {0};

    if (folder >= 0 && fstatat(folder, pair->name, &info, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        give_up(scan, pair->path, strerror(errno));
    return info;
}

/* An object that the host has is never replaced, and is deleted only with its repository. */
static bool is_left_to_host(const struct pair *pair)
{
    if (pair->place->merges_refs &&
        (string_equal(pair->name, "refs") || string_equal(pair->name, PACKED_REFS) ||
         string_equal(pair->name, "reftable")))
        return true;
    if (pair->part == PART_LOCK)
        return pair->box.st_mode;
    return pair->part == PART_OBJECT && pair->host.st_mode &&
           (pair->box.st_mode || pair->place->keeps_git);
}

/* `shared` says that the box worked in the host's folder, rather than in one of its own making. */
static void enter_git(const struct scan *scan, struct place *place, bool shared)
{
    autofree char *config = path_join(place->path, "config");

    place->git = strlen(place->path);
    place->keeps_git = place->upper >= 0 || review_compare_protects(scan->judge.review, config, 0);
    place->merges_refs = shared && !place->opaque && review_git_has_head(place->host);
}

static int open_side(const struct scan *scan, int folder, const struct pair *pair, mode_t mode)
{
    int fd = S_ISDIR(mode) ? file_open_exact(folder, pair->name, O_RDONLY | O_DIRECTORY, 0) : -1;

    if (fd < 0 && S_ISDIR(mode) && errno != ENOENT)
        give_up(scan, pair->path, strerror(errno));
    return fd;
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
    place.opaque =
        upper < 0 || (S_ISDIR(change.base.mode) && (above->opaque || review_read_is_opaque(upper)));
    place.in_the_way = change.in_the_way;
    place.barred = change.fate == FATE_PROTECTED && host < 0;
    place.merges_refs = false;
    review_compare_enter(&scan->judge, &place, above);
    if (review_git_is_place(place.path, above->git) &&
        (review_git_has_head(upper) || review_git_has_head(host)))
        enter_git(scan, &place, S_ISDIR(change.base.mode));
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

    struct change change = review_judge(&scan->judge, &pair);
    bool folder = S_ISDIR(change.new_mode) || (S_ISDIR(change.old_mode) && change.fate < FATE_NONE);
    if (change.fate != FATE_NONE || scan->judge.sealing) {
        change.path = take_memory(&path);
        vec_push(&scan->changes, change);
    }
    bool keeps = folder && descend(scan, &pair, change);
    if (scan->judge.sealing || change.fate == FATE_NONE)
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
        if (folder == place->upper ||
            !string_equal(string_after(entry->d_name, REVIEW_STAGING), scan->judge.review->id))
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
    if (place->merges_refs)
        review_refs_compare(&scan->judge, place, &scan->changes);
    return keeps;
}

static void scan_layers(struct scan *scan)
{
    vec_each (layer, &scan->judge.review->layers) {
        struct place place = {.path = layer->root, .upper = layer->upper, .host = layer->host};

        scan->judge.layer = layer;
        review_compare_enter(&scan->judge, &place, NULL);
        if (!string_equal(layer->root, scan->judge.review->workspace))
            enter_git(scan, &place, true);
        scan_place(scan, &place);
    }
}

static void seal(struct scan *scan, struct text *base)
{
    scan->judge.sealing = true;
    scan_layers(scan);
    scan->judge.sealing = false;
    vec_each (change, &scan->changes) {
        review_base_add(base, change->path, change->base);
        free(change->path);
    }
    free(scan->changes.items);
    scan->changes = (changes){0};
    review_base_end(base);
    review_base_parse(base, &scan->judge.bases);
}

static bool is_worth_a_line(const changes *list, const struct change *change)
{
    bool old_folder = S_ISDIR(change->old_mode);
    bool new_folder = S_ISDIR(change->new_mode);

    if (change->part > PART_REF)
        return change->fate == FATE_CONFLICTS;
    if (old_folder == new_folder || (change->old_mode && change->new_mode))
        return true;
    return change->fate == FATE_CONFLICTS ||
           (change->part == PART_NONE && (change + 1 == list->items + list->count ||
                                          !path_within(change[1].path, change->path)));
}

/* A review that changes anything shows something: failing all else the index, or what there is. */
static void choose_shown(changes *list)
{
    bool any = false;

    for (int pass = 0; pass < 3 && !any; pass++) {
        vec_each (change, list) {
            change->shown =
                pass == 0 ? is_worth_a_line(list, change) : pass == 2 || change->part == PART_INDEX;
            any |= change->shown;
        }
    }
}

changes review_scan(const struct review *review, struct text *new_base)
{
    struct scan scan = {.judge = {.review = review}};

    scan.judge.resumed = review->format == 1 || review_store_has(review, REVIEW_APPLYING);
    review_base_load(review, REVIEW_START, &scan.judge.start);
    if (!review_base_load(review, REVIEW_BASE, &scan.judge.bases))
        seal(&scan, new_base);
    scan_layers(&scan);
    choose_shown(&scan.changes);
    table_free(&scan.judge.start, free);
    table_free(&scan.judge.bases, free);
    return scan.changes;
}
