/* SPDX-License-Identifier: MIT */
/*
 * Each name has three versions: the host's, the private copy's, and the base, which is what both
 * had when they last agreed. If only the host differs from the base, the copy is to follow it. If
 * the copy differs, the change is held. The base moves only when the two are seen to agree, so no
 * crash can leave it ahead of either.
 */
#include "scanner/review/held.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/report.h"
#include "formats/base_list.h"
#include "proto/held_proto.h"
#include "scanner/reply.h"
#include "scanner/review/contents.h"

/* What was found at or beneath a name. */
enum {
    FOUND_HELD = 1 << 0,
    FOUND_FOLLOWER = 1 << 1,
    FOUND_CONFLICT = 1 << 2,
    FOUND_LEFT_OUT = 1 << 3,
};

struct walk {
    struct held_request request;
    const struct held_path *held;
    struct table bases; /* by path; and the digests of files, by "/" and their version */
    struct text next_base;
    VEC(struct held_change) changes;
    size_t entries;
    uint64_t host_bytes, copy_bytes;
    enum held_fault fault;
};

struct folders {
    const char *path;
    int host, copy; /* -1 for none */
    unsigned depth;
    bool displaced; /* a file is to replace the host's folder here or above, or the reverse */
    bool contested; /* the same, and both sides changed it */
};

struct side {
    struct stat info;
    mode_t mode; /* 0 for nothing, a stub or a special file */
    uint64_t digest;
};

static bool is_stub(int folder, const char *name, const struct stat *info)
{
    if (!(info->st_mode & S_ISVTX))
        return false;
    autodir DIR *listing = S_ISDIR(info->st_mode) ? file_open_folder(folder, name) : NULL;
    return listing ? !file_next_entry(listing)
                   : S_ISREG(info->st_mode) && info->st_size <= HELD_STUB_BYTES;
}

/* Another write within the same tick of the clock would leave the file's version as it is. */
static bool is_fresh(const struct walk *walk, const struct stat *info)
{
    struct timespec now = walk->request.now;

    now.tv_nsec--;
    return review_is_recent(now, info->st_ctim);
}

/* A file is read only if it has changed since the last comparison. */
static uint64_t digest_of(struct walk *walk, int folder, const char *name, const struct stat *info)
{
    uint64_t version = file_change_version(info);
    autofree char *key = xasprintf("//%" PRIx64, version);
    const struct base *known = table_get_string(&walk->bases, key);
    uint64_t digest = known ? known->digest : contents_digest(folder, name, info);

    if (!is_fresh(walk, info) && digest != file_change_stamp(info))
        base_list_add(&walk->next_base, key, (struct base){BASE_SAME, 0, digest});
    return digest;
}

static struct side look(struct walk *walk, int folder, const char *name, uint64_t *bytes)
{
    struct side side = {0};

    if (folder >= 0 && fstatat(folder, name, &side.info, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        walk->fault = HELD_UNREADABLE;
    mode_t mode = side.info.st_mode;
    if ((!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) || is_stub(folder, name, &side.info))
        return side;
    side.mode = mode & (S_IFMT | ACCESSPERMS);
    if (S_ISDIR(mode))
        return side;
    *bytes += (uint64_t)side.info.st_size;
    if (walk->request.for_run && *bytes > HELD_MAX_BYTES)
        walk->fault = HELD_TOO_LARGE;
    else
        side.digest = digest_of(walk, folder, name, &side.info);
    return side;
}

/* A folder's own mode is not compared. A held file must exist, so an empty one stands for none. */
static struct base base_of(const struct walk *walk, const struct side *side)
{
    if (!walk->held->folder && side->info.st_size == 0)
        return (struct base){BASE_KNOWN, 0, 0};
    return (struct base){BASE_KNOWN, S_ISDIR(side->mode) ? S_IFDIR : side->mode, side->digest};
}

static bool is_same(struct base one, struct base other)
{
    return one.mode == other.mode && one.digest == other.digest;
}

/* A digest resists no attacker, so the bytes of a copy that was written decide. */
static bool is_forged(const struct walk *walk, const struct folders *place, const char *name,
                      const struct side *copy)
{
    autofree char *key = xasprintf("//%" PRIx64, file_change_version(&copy->info));

    return S_ISREG(copy->mode) && copy->info.st_size > 0 && !table_get_string(&walk->bases, key) &&
           !contents_equal(place->copy, place->host, name);
}

static unsigned walk_folders(struct walk *walk, const struct folders *place);

static int open_side(struct walk *walk, int folder, const char *name, mode_t mode)
{
    int fd = S_ISDIR(mode) ? file_open_exact(folder, name, O_RDONLY | O_DIRECTORY, 0) : -1;

    if (fd < 0 && S_ISDIR(mode) && errno != ENOENT)
        walk->fault = HELD_UNREADABLE;
    return fd;
}

static unsigned descend(struct walk *walk, const struct folders *above,
                        const struct held_change *change)
{
    const char *name = path_name(change->path);
    autoclose int host = open_side(walk, above->host, name, change->host_mode);
    autoclose int copy = open_side(walk, above->copy, name, change->copy_mode);

    if (host < 0 && copy < 0)
        return 0;
    return walk_folders(walk, &(struct folders){change->path, host, copy, above->depth + 1,
                                                change->in_the_way,
                                                change->in_the_way && change->conflict});
}

static void drop_changes(struct walk *walk, size_t from)
{
    while (walk->changes.count > from)
        free(walk->changes.items[--walk->changes.count].path);
}

static unsigned found_in(const struct held_change *change)
{
    return change->follows ? FOUND_FOLLOWER : FOUND_HELD | (change->conflict ? FOUND_CONFLICT : 0);
}

/* Adds a change and those beneath it. A folder that one side lacks goes the way of its contents. */
static unsigned add_change(struct walk *walk, const struct folders *place, struct held_change own)
{
    size_t position = walk->changes.count;

    vec_push(&walk->changes, (struct held_change){0});
    unsigned found = descend(walk, place, &own);
    bool disputed = found & (own.follows ? FOUND_HELD : FOUND_FOLLOWER | FOUND_CONFLICT);

    if (own.in_the_way && disputed && !own.conflict) {
        drop_changes(walk, position + 1);
        own.follows = false;
        own.conflict = true;
        found = descend(walk, place, &own);
    } else if (!own.in_the_way && S_ISDIR(own.copy_mode)) {
        own.follows &= !(found & FOUND_HELD);
        own.conflict = false;
    } else if (!own.in_the_way && S_ISDIR(own.host_mode)) {
        own.follows |= (found & FOUND_FOLLOWER) != 0;
        own.conflict = found & FOUND_CONFLICT;
    }
    /* A folder that leads to a mount point stays on both sides. */
    bool stays = found & FOUND_LEFT_OUT && !own.in_the_way &&
                 (own.copy_mode ? !(found & FOUND_HELD) : !own.follows);
    own.path = stays ? NULL : xstrdup(own.path);
    walk->changes.items[position] = own;
    return found | (stays ? 0 : found_in(&own));
}

static unsigned walk_name(struct walk *walk, const struct folders *place, const char *name)
{
    autofree char *path = path_join(place->path, name);

    if (strlen(path) >= PATH_MAX || place->depth > HELD_MAX_DEPTH)
        walk->fault = HELD_TOO_LARGE;
    if (walk->fault)
        return 0;
    bool left_out = held_path_leaves_out(walk->held, path);
    struct side copy = look(walk, place->copy, name, &walk->copy_bytes);
    if (left_out && !copy.mode)
        return FOUND_LEFT_OUT;
    struct side host = look(walk, place->host, name, &walk->host_bytes);
    const struct base *known = table_get_string(&walk->bases, path);
    struct base base = known ? *known : (struct base){BASE_KNOWN, 0, 0};
    bool agree = is_same(base_of(walk, &copy), base_of(walk, &host));
    bool forged = agree && is_forged(walk, place, name, &copy);
    struct file_change stamps = {0};

    if (agree && !forged)
        base = base_of(walk, &host);
    if (base.mode)
        base_list_add(&walk->next_base, path, base);
    file_change_note_host(&stamps, &host.info);
    struct held_change change = {
        .path = path,
        .follows = is_same(base_of(walk, &copy), base) && !forged && !place->contested,
        .conflict = !is_same(base_of(walk, &host), base) || place->contested,
        .in_the_way = place->displaced ||
                      (copy.mode && host.mode && S_ISDIR(copy.mode) != S_ISDIR(host.mode)),
        .host_mode = host.mode,
        .copy_mode = copy.mode,
        .host_stamp = stamps.stamp,
        .host_changed = stamps.changed,
        .copy_stamp = file_change_version(&copy.info),
        .digest = copy.digest,
    };
    change.conflict &= !change.follows;
    if (S_ISDIR(copy.mode) && S_ISDIR(host.mode))
        return descend(walk, place, &change) | (left_out ? FOUND_LEFT_OUT : 0);
    /* The copy is rid of what is now left out, and of a stub that is no longer needed. */
    bool unwanted = left_out ? change.follows : !copy.mode && copy.info.st_mode & S_ISVTX && agree;
    if (unwanted)
        change.host_mode = 0;
    return agree && !forged && !unwanted ? 0 : add_change(walk, place, change);
}

static void add_names(struct walk *walk, int folder, strings *names)
{
    autodir DIR *listing = folder < 0 ? NULL : file_open_folder(folder, ".");
    size_t most = 2 * (size_t)(walk->request.for_run ? HELD_MAX_ENTRIES : REVIEW_MAX_CHANGES);

    if (folder >= 0 && !listing)
        walk->fault = HELD_UNREADABLE;
    for (const struct dirent *entry;
         listing && !walk->fault && (errno = 0, entry = file_next_entry(listing));) {
        if (names->count > most)
            walk->fault = HELD_TOO_LARGE;
        if (!string_equal(entry->d_name, walk->request.staging))
            vec_push(names, xstrdup(entry->d_name));
    }
    if (listing && errno && errno != ENOENT && !walk->fault)
        walk->fault = HELD_UNREADABLE;
}

static unsigned walk_folders(struct walk *walk, const struct folders *place)
{
    strings names = {0};
    unsigned found = 0;

    add_names(walk, place->copy, &names);
    if (!held_path_leaves_out(walk->held, place->path))
        add_names(walk, place->host, &names);
    walk->entries += names.count;
    if (!walk->fault)
        strings_sort(&names);
    size_t twice = 0;
    for (size_t i = 1; i < names.count; i++)
        twice += string_equal(names.items[i], names.items[i - 1]);
    walk->entries -= twice;
    if (walk->entries > (walk->request.for_run ? HELD_MAX_ENTRIES : REVIEW_MAX_CHANGES))
        walk->fault = HELD_TOO_LARGE;
    for (size_t i = 0; i < names.count && !walk->fault; i++)
        if (i == 0 || !string_equal(names.items[i], names.items[i - 1]))
            found |= walk_name(walk, place, names.items[i]);
    strings_free(&names);
    return found;
}

static void walk_top(struct walk *walk)
{
    struct review_layer layer = held_path_layer(walk->held);
    autofree char *root = layer.root;
    autofree char *upper = layer.upper_path;
    autoclose int host = file_open_exact(AT_FDCWD, root, O_PATH | O_DIRECTORY, 0);

    if (host < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        walk->fault = HELD_UNREADABLE;
    autoclose int copy = file_open_exact(AT_FDCWD, upper, O_PATH | O_DIRECTORY, 0);
    struct folders top = {.path = root, .host = host, .copy = copy};

    if (copy < 0)
        walk->fault = HELD_UNREADABLE;
    else if (walk->held->folder)
        walk_folders(walk, &top);
    else
        walk_name(walk, &top, path_name(walk->held->path));
}

/* Continues `sum` over the names and versions in a tree. 0 if that would not show every change. */
static uint64_t sum_tree(struct walk *walk, int parent, const char *name, const char *path,
                         unsigned depth, uint64_t sum)
{
    autodir DIR *listing = depth > HELD_MAX_DEPTH ? NULL : file_open_folder(parent, name);

    /* The host's stubs come and go with each run, and compare as nothing. */
    if (!listing && path && depth == 0 && errno == ENOENT)
        return sum;
    for (const struct dirent *entry; listing && sum && (entry = file_next_entry(listing));) {
        struct stat info;

        if (walk->entries++ > HELD_MAX_ENTRIES ||
            fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            return 0;
        if (path && is_stub(dirfd(listing), entry->d_name, &info))
            continue;
        uint64_t facts[] = {file_change_version(&info), info.st_mode, depth};
        sum = hash_fnv1a(sum, entry->d_name, strlen(entry->d_name));
        sum = hash_fnv1a(sum, facts, sizeof(facts));
        if (!S_ISDIR(info.st_mode) && is_fresh(walk, &info))
            return 0;
        autofree char *child =
            path && S_ISDIR(info.st_mode) ? path_join(path, entry->d_name) : NULL;
        if (S_ISDIR(info.st_mode) && !(child && held_path_leaves_out(walk->held, child)))
            sum = sum_tree(walk, dirfd(listing), entry->d_name, child, depth + 1, sum);
    }
    return listing ? sum : 0;
}

/*
 * The first entry of the base, if both trees stay as they are now and nothing differs. With it, a
 * folder in which nothing has happened costs one stat of each entry. NULL if there can be none.
 */
static char *sum_entry(struct walk *walk)
{
    struct review_layer layer = held_path_layer(walk->held);
    autofree char *root = layer.root;
    autofree char *upper = layer.upper_path;
    uint64_t sum = walk->held->folder ? HASH_START : 0;

    vec_each (mark, &walk->held->marks)
        sum = sum ? hash_fnv1a(sum, mark->path, strlen(mark->path) + 1) : 0;
    sum = sum_tree(walk, AT_FDCWD, upper, NULL, 0, sum);
    walk->entries = 0;
    sum = sum_tree(walk, AT_FDCWD, root, root, 0, sum);
    walk->entries = 0;
    return sum ? xasprintf("%c 0 %" PRIx64 " //", BASE_SAME, sum) : NULL;
}

static bool begins_with(const char *list, const char *entry)
{
    autoclose int fd = file_open_exact(AT_FDCWD, list, O_RDONLY, 0);
    char first[32] = "";

    return read(fd, first, sizeof(first) - 1) > 0 && string_equal(first, entry);
}

static void compare(struct held_request request, const struct held_path *held)
{
    struct walk walk = {.request = request, .held = held};
    autofree char *list = path_join(held->store, HELD_BASE);
    autotext struct text stored = {0};
    struct held_result result = {0};
    autofree char *sum = sum_entry(&walk);

    if (sum && begins_with(list, sum)) {
        reply_add(&held_result_record, &result);
        return;
    }
    /* Without its base, a file that differs is a conflict, so nothing is lost. */
    if (file_read_exact(AT_FDCWD, list, REVIEW_MAX_LIST_BYTES, &stored))
        base_list_parse(&stored, &walk.bases);
    walk_top(&walk);
    base_list_end(&walk.next_base);
    bool changed = false;
    vec_each (change, &walk.changes)
        changed |= change->path != NULL;
    if (sum && !changed) {
        autotext struct text rest = walk.next_base;

        walk.next_base = (struct text){0};
        text_add_bytes(&walk.next_base, sum, strlen(sum) + 1);
        text_add_bytes(&walk.next_base, rest.data, rest.length);
    }
    vec_each (change, &walk.changes)
        if (change->path && !walk.fault)
            reply_add(&held_change_record, change);
    result.fault = walk.fault;
    if (!walk.fault && (stored.length != walk.next_base.length ||
                        memcmp(text_string(&stored), walk.next_base.data, stored.length) != 0))
        result.base = walk.next_base;
    reply_add(&held_result_record, &result);
    drop_changes(&walk, 0);
    free(walk.changes.items);
    text_free(&walk.next_base);
    table_free(&walk.bases, free);
}

void held_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct held_request head;

    (void)fds;
    if (!record_take(request, &held_request_record, &head))
        die("the scanner got a malformed request");
    for (struct held_path held = {0}; record_take(request, &held_path_record, &held);) {
        for (struct mark mark; record_take(request, &mark_record, &mark);)
            vec_push(&held.marks, mark);
        compare(head, &held);
        release_memory(&held.marks.items);
        held.marks.count = 0;
    }
}
