/* SPDX-License-Identifier: MIT */
/*
 * overlayfs leaves three things in the upper folder: whole files, a 0:0 device where a name was
 * deleted, and an attribute on a folder that hides the host's folder instead of adding to it.
 */
#include "scanner/review/walk.h"

#include <errno.h>
#include <fcntl.h>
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
};

static _Noreturn void give_up(const char *path, const char *cause)
{
    die("cannot compare %.300s: %s", path, cause);
}

static struct stat look(int folder, const struct pair *pair)
{
    struct stat info = {0};

    if (folder >= 0 && fstatat(folder, pair->name, &info, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        give_up(pair->path, strerror(errno));
    return info;
}

/* An object that the host has is never replaced, and is deleted only with its repository. */
static bool is_left_to_host(const struct pair *pair)
{
    if (pair->place->repository == REPOSITORY_SHARED &&
        (string_equal(pair->name, "refs") || string_equal(pair->name, PACKED_REFS) ||
         string_equal(pair->name, "reftable")))
        return true;
    if (pair->part == PART_LOCK)
        return pair->box.st_mode;
    return pair->part == PART_OBJECT && pair->host.st_mode &&
           (pair->box.st_mode || pair->place->repository != REPOSITORY_GONE);
}

/* `shared` says that the box worked in the host's folder, rather than in one of its own making. */
static void enter_git(const struct comparison *comparison, struct place *place, bool shared)
{
    autofree char *config = path_join(place->path, "config");

    place->git = strlen(place->path);
    if (shared && place->box_side == BOX_ADDS && place_has_head(place->host))
        place->repository = REPOSITORY_SHARED;
    else if (place->upper >= 0 || marks_protect(&comparison->marks, config, 0))
        place->repository = REPOSITORY_KEPT;
    else
        place->repository = REPOSITORY_GONE;
}

static int open_side(int folder, const struct pair *pair, mode_t mode)
{
    int fd = S_ISDIR(mode) ? file_open_exact(folder, pair->name, O_RDONLY | O_DIRECTORY, 0) : -1;

    if (fd < 0 && S_ISDIR(mode) && errno != ENOENT)
        give_up(pair->path, strerror(errno));
    return fd;
}

static enum upper_entry upper_entry_of(int upper)
{
    if (upper < 0)
        return UPPER_NO_FOLDER;
    return contents_is_opaque(upper) ? UPPER_OPAQUE : UPPER_MERGED;
}

static bool walk_place(struct comparison *comparison, const struct place *place);

static bool descend(struct comparison *comparison, const struct pair *pair,
                    const struct file_change *change, mode_t base)
{
    const struct place *above = pair->place;
    autoclose int upper = open_side(above->upper, pair, pair->box.st_mode);
    autoclose int host = open_side(above->host, pair, pair->host.st_mode);
    struct place place = *above;

    place.path = pair->path;
    place.upper = upper;
    place.host = host;
    place.depth++;
    place.box_side =
        place_box_side(above->box_side, upper_entry_of(upper), base, change->in_the_way);
    place.withheld = change->fate == FATE_PROTECTED && host < 0;
    if (place.repository == REPOSITORY_SHARED)
        place.repository = REPOSITORY_KEPT;
    compare_enter(comparison, &place, above);
    if (place_may_be_git(place.path, above->git) && (place_has_head(upper) || place_has_head(host)))
        enter_git(comparison, &place, S_ISDIR(base));
    return walk_place(comparison, &place);
}

/* True if the host keeps something at that name which the box has deleted. */
static bool walk_name(struct comparison *comparison, const struct place *place, const char *name)
{
    autofree char *path = path_join(place->path, name);
    struct pair pair = {.place = place, .name = name, .path = path};
    size_t position = comparison->changes.count;

    if (strlen(path) >= PATH_MAX || place->depth > MAX_DEPTH)
        give_up(path, "it is nested too deeply");
    if (position >= REVIEW_MAX_CHANGES ||
        (comparison->sealing && comparison->sealing->length > REVIEW_MAX_LIST_BYTES))
        give_up(path, "more than 2,000,000 files have changed");
    pair.box = look(place->upper, &pair);
    pair.host = look(place->host, &pair);
    /* A socket is of no use without its server. */
    if (S_ISCHR(pair.box.st_mode) || S_ISBLK(pair.box.st_mode) || S_ISSOCK(pair.box.st_mode))
        pair.box = (struct stat){0};
    if (place->git)
        pair.part = git_part_of(path + place->git + 1,
                                pair.box.st_mode ? pair.box.st_mode : pair.host.st_mode);
    if (S_ISDIR(pair.host.st_mode) && pair.part != PART_NONE)
        pair.part = PART_SHOWN;
    if (is_left_to_host(&pair))
        return true;

    struct base base;
    struct file_change change = compare_pair(comparison, &pair, &base);
    bool folder = S_ISDIR(change.new_mode) || (S_ISDIR(change.old_mode) && change.fate < FATE_NONE);
    if (comparison->sealing) {
        base_list_add(comparison->sealing, path, base);
    } else if (change.fate != FATE_NONE) {
        change.path = take_memory(&path);
        vec_push(&comparison->changes, change);
    }
    bool keeps = folder && descend(comparison, &pair, &change, base.mode);
    if (comparison->sealing || change.fate == FATE_NONE)
        return change.old_mode != 0;

    /* A folder stays while anything in it stays. One that the host removed returns only for new
     * contents. */
    struct file_change *own = &comparison->changes.items[position];
    if (keeps && change.new_mode && !S_ISDIR(change.new_mode)) {
        own->fate = FATE_PROTECTED;
    } else if ((keeps && !change.new_mode) ||
               (base.state == BASE_SAME && comparison->changes.count == position + 1)) {
        path = own->path;
        memmove(own, own + 1, (--comparison->changes.count - position) * sizeof(*own));
    }
    return keeps || change.fate == FATE_PROTECTED;
}

static void add_names(const struct comparison *comparison, const struct place *place, int folder,
                      strings *names)
{
    autodir DIR *listing = folder < 0 ? NULL : file_open_folder(folder, ".");

    if (folder >= 0 && !listing && errno != ENOENT)
        give_up(place->path, strerror(errno));
    for (const struct dirent *entry; listing && (errno = 0, entry = file_next_entry(listing));)
        if (folder == place->upper || !string_equal(entry->d_name, comparison->request.staging))
            vec_push(names, xstrdup(entry->d_name));
    if (listing && errno && errno != ENOENT)
        give_up(place->path, strerror(errno));
}

static bool walk_place(struct comparison *comparison, const struct place *place)
{
    strings names = {0};
    bool keeps = false;

    add_names(comparison, place, place->upper, &names);
    if (place->box_side != BOX_ADDS)
        add_names(comparison, place, place->host, &names);
    strings_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (i == 0 || !string_equal(names.items[i], names.items[i - 1]))
            keeps |= walk_name(comparison, place, names.items[i]);
    strings_free(&names);
    if (place->repository == REPOSITORY_SHARED)
        refs_compare(comparison, place);
    return keeps;
}

void walk_layers(struct comparison *comparison)
{
    vec_each (layer, &comparison->layers) {
        struct place place = {.path = layer->root, .upper = layer->upper, .host = layer->host};

        comparison->layer = (unsigned)(layer - comparison->layers.items);
        compare_enter(comparison, &place, NULL);
        if (layer->is_git)
            enter_git(comparison, &place, true);
        walk_place(comparison, &place);
    }
}
