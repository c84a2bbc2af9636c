#include "scanner/review/staged.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "formats/git/git_index.h"
#include "scanner/review/contents.h"
#include "review/review_store.h"

enum {
    MAX_INDEX_BYTES = 512 << 20,
};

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

enum git_part review_git_part(const char *name, mode_t mode)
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

bool review_git_has_head(int folder)
{
    struct stat info;

    return fstatat(folder, "HEAD", &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode));
}

bool review_git_is_place(const char *path, size_t outer_git_length)
{
    const char *name = outer_git_length ? path + outer_git_length + 1 : "";

    return string_equal(path_name(path), ".git") || string_after(name, "modules/") ||
           string_after(name, "worktrees/");
}

struct index_digest {
    uint64_t value;
    unsigned format;
};

static void add_entry(const struct git_index_entry *entry, void *context)
{
    struct index_digest *digest = context;
    uint64_t value = review_digest(digest->value, entry->name, strlen(entry->name) + 1);

    value = review_digest(value, &entry->mode, sizeof(entry->mode));
    value = review_digest(value, entry->id, sizeof(entry->id));
    digest->value = digest->format == 1
                        ? review_digest(value, &entry->skipped, sizeof(entry->skipped))
                        : review_digest(value, &entry->flags, sizeof(entry->flags));
}

static uint64_t digest_split(int folder, int below, struct reader index, size_t id_size)
{
    autofree char *name = git_index_shared_name(index, id_size);
    autotext struct text shared = {0};
    struct index_digest digest = {REVIEW_DIGEST_START, REVIEW_FORMAT};
    bool read = name && (review_read_dense(folder, name, MAX_INDEX_BYTES, &shared) ||
                         review_read_dense(below, name, MAX_INDEX_BYTES, &shared));

    return read && git_index_parse_split(index, reader_over(shared.data, shared.length), id_size,
                                         add_entry, &digest)
               ? digest.value
               : 0;
}

uint64_t review_git_digest_index(int folder, int below, unsigned format)
{
    static const size_t id_sizes[] = {20, 32};
    autotext struct text index = {0};

    if (!review_read_dense(folder, "index", MAX_INDEX_BYTES, &index))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++) {
        struct index_digest digest = {REVIEW_DIGEST_START, format};
        enum git_index_form form =
            git_index_parse(index.data, index.length, id_sizes[i], add_entry, &digest);

        if (form == GIT_INDEX_SPLIT && format > 1)
            return digest_split(folder, below, reader_over(index.data, index.length), id_sizes[i]);
        if (form != GIT_INDEX_MALFORMED)
            return digest.value;
    }
    return 0;
}
