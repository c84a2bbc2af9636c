/* SPDX-License-Identifier: MIT */
#include "proto/file_change.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "base/path.h"

enum {
    MAX_CONTENTS_BYTES = 1 << 30,
    MAX_ID_DIGITS = 64,
    BILLION = 1000000000,
};

const struct record_type layer_record = {
    'l',
    {
        FIELD_PATH(struct review_layer, root),
        FIELD_PATH(struct review_layer, upper_path),
        FIELD_NUMBER(struct review_layer, is_git, true),
    },
};

const struct record_type mark_record = {
    'm',
    {
        FIELD_NUMBER(struct mark, kind, UINT8_MAX),
        FIELD_TEXT(struct mark, path, UINT16_MAX),
    },
};

const struct record_type file_change_record = {
    'c',
    {
        FIELD_NUMBER(struct file_change, layer, UINT_MAX),
        FIELD_PATH(struct file_change, path),
        FIELD_NUMBER(struct file_change, fate, FATE_PROTECTED),
        FIELD_NUMBER(struct file_change, part, PART_LOCK),
        FIELD_NUMBER(struct file_change, old_mode, UINT16_MAX),
        FIELD_NUMBER(struct file_change, new_mode, UINT16_MAX),
        FIELD_NUMBER(struct file_change, git, PATH_MAX),
        FIELD_NUMBER(struct file_change, stamp, UINT64_MAX),
        FIELD_NUMBER(struct file_change, changed, UINT64_MAX),
        FIELD_BYTES(struct file_change, contents, MAX_CONTENTS_BYTES),
        FIELD_NUMBER(struct file_change, in_the_way, true),
        FIELD_NUMBER(struct file_change, has_command, true),
        FIELD_NUMBER(struct file_change, stages, true),
        FIELD_TEXT_OR_NULL(struct file_change, tip, MAX_ID_DIGITS),
    },
};

bool marks_protect(const mark_list *list, const char *path, mode_t mode)
{
    const struct mark *nearest = NULL;

    vec_each (mark, list) {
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

/* clang-format off */
static const struct {
    const char *pattern;
    enum git_part part;
} parts[] = {
    {"index.lock", PART_LOCK},
    {"packed-refs.lock", PART_LOCK},
    {"shallow.lock", PART_LOCK},
    {"HEAD.lock", PART_LOCK},
    {"AUTO_MERGE.lock", PART_LOCK},
    {"[A-Z]*_HEAD.lock", PART_LOCK},
    {"refs/*.lock", PART_LOCK},
    {"logs/*.lock", PART_LOCK},
    {"reftable/*.lock", PART_LOCK},
    {"objects/*.lock", PART_LOCK},
    {"gc.pid", PART_LOCK},
    {"objects/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]*", PART_OBJECT},
    {"objects/pack/pack-*", PART_OBJECT},
    {"lfs/objects/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*", PART_OBJECT},
    {"sharedindex.*", PART_OBJECT},
    {"index", PART_INDEX},
    {"logs/HEAD", PART_SCRATCH},
    {"logs/refs/heads/*", PART_SCRATCH},
    {"logs/refs/remotes/*", PART_SCRATCH},
    {"objects/info/packs", PART_SCRATCH},
    {"objects/info/commit-graph", PART_SCRATCH},
    {"info/refs", PART_SCRATCH},
    {"COMMIT_EDITMSG", PART_SCRATCH},
    {"FETCH_HEAD", PART_SCRATCH},
    {"ORIG_HEAD", PART_SCRATCH},
    {"AUTO_MERGE", PART_SCRATCH},
    {"hooks/*.sample", PART_SCRATCH},
};
/* clang-format on */

enum git_part git_part_of(const char *name, mode_t mode)
{
    /* Nothing that git could be led to obey or run may pass unseen under one of these names. */
    if (!S_ISREG(mode) || ((mode & 0111) && !string_ends_with(name, ".sample")) ||
        string_after(path_name(name), "config") || string_equal(path_name(name), "commondir"))
        return PART_SHOWN;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (fnmatch(parts[i].pattern, name, 0) == 0)
            return parts[i].part;
    return PART_SHOWN;
}

uint64_t file_change_stamp(const struct stat *info)
{
    uint64_t stamp[] = {info->st_ino, (uint64_t)info->st_size, (uint64_t)info->st_mtim.tv_sec,
                        (uint64_t)info->st_mtim.tv_nsec};
    unsigned char bytes[sizeof(stamp)];

    if (!info->st_mode || S_ISDIR(info->st_mode))
        return 0;
    return hash_fnv1a(HASH_START, memcpy(bytes, stamp, sizeof(stamp)), sizeof(stamp));
}

static uint64_t change_time(const struct stat *info)
{
    return (uint64_t)info->st_ctim.tv_sec * BILLION + (uint64_t)info->st_ctim.tv_nsec;
}

uint64_t file_change_version(const struct stat *info)
{
    uint64_t stamp = file_change_stamp(info);
    uint64_t changed = change_time(info);

    return stamp ? hash_fnv1a(stamp, &changed, sizeof(changed)) : 0;
}

void file_change_note_host(struct file_change *change, const struct stat *host)
{
    change->stamp = file_change_stamp(host);
    if (change->stamp && host->st_nlink == 1)
        change->changed = change_time(host);
}

bool file_change_matches_host(const struct file_change *change, const struct stat *host)
{
    return change->stamp == file_change_stamp(host) &&
           (!change->changed || change->changed == change_time(host));
}
