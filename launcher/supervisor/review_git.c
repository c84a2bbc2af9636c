#include "supervisor/review_git.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    MAX_INDEX_BYTES = 512 << 20,
    MAX_REFS_BYTES = 64 << 20,
};

/* clang-format off */
static const struct {
    const char *pattern;
    enum git_part part;
} parts[] = {
    {"*.lock", PART_LOCK},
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
    {"description", PART_SCRATCH},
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

static void pass_over(const struct git_index_entry *entry, void *context)
{
    (void)entry;
    (void)context;
}

bool review_git_read_index(int fd, git_index_visitor *visit, void *context)
{
    static const size_t id_sizes[] = {20, 32};
    autotext struct text index = {0};

    if (lseek(fd, 0, SEEK_SET) < 0 || !file_read_fd(fd, MAX_INDEX_BYTES, &index))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(id_sizes); i++)
        if (git_index_parse(index.data, index.length, id_sizes[i], pass_over, NULL))
            return git_index_parse(index.data, index.length, id_sizes[i], visit, context);
    return false;
}

/* A line is "ID NAME". Others are comments, or say what the tag above them leads to. */
static void load_list(int folder, struct ref_list *list)
{
    autotext struct text text = {0};
    struct stat info;

    if (folder < 0 || !file_read_exact(folder, PACKED_REFS, MAX_REFS_BYTES, &text) ||
        fstatat(folder, PACKED_REFS, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    list->changed = info.st_ctim;
    for (char *rest = text.data, *name; (name = strsep(&rest, "\n"));) {
        const char *id = strsep(&name, " ");

        if (name && string_after(name, "refs/") && !strstr(name, "..") &&
            !table_get_string(&list->ids, name)) {
            vec_push(&list->names, xstrdup(name));
            table_put_string(&list->ids, name, xstrdup(id));
        }
    }
}

const struct packed_refs *review_git_load_refs(struct packed_refs *packed)
{
    if (!packed->loaded) {
        load_list(packed->upper, &packed->of_box);
        load_list(packed->host, &packed->of_host);
    }
    packed->loaded = true;
    return packed;
}

static void free_list(struct ref_list *list)
{
    strings_free(&list->names);
    table_free(&list->ids, free);
}

void review_git_free_refs(struct packed_refs *packed)
{
    free_list(&packed->of_box);
    free_list(&packed->of_host);
}
