/* SPDX-License-Identifier: MIT */
#include "scanner/audit_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "formats/git/git_index.h"
#include "scanner/audit_git.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/reply.h"
#include "scanner/scope.h"
#include "scanner/snapshot.h"

/* Each limit is for all indexes together, once at the start and once at the end. */
enum {
    MAX_BYTES = 256 << 20,
    MAX_ENTRIES = 100000,
    MAX_NAME_BYTES = 16 << 20,
    MAX_TREES = 4096,
    MAX_SEARCHED = 100000, /* entries below the folders of sparse indexes */
};

/* What matters of one work tree's index: repositories, sparse folders and protected paths. */
struct index {
    char *tree;
    char *folder;        /* git's */
    const char *base;    /* the tree whose protected paths apply to this one */
    const char *problem; /* why the entries are incomplete, or NULL */
    struct stat info;    /* of the file; zero if there is none */
    size_t id_size;
    bool split;
    VEC(struct git_index_entry) entries;
    struct table positions; /* in `entries`, plus one, by name */
};

/* One reading of all indexes. */
struct pass {
    VEC(struct index *) indexes;
    struct table by_tree;
    struct table tops;     /* the first components of the protected paths in the current base */
    struct index *current; /* the one being read */
    size_t bytes;
    size_t entries;
    size_t name_bytes;
    size_t listed; /* repositories */
    size_t searched;
    bool late; /* it ran out of time */
};

static struct pass first;

/* git goes by the type bits alone. */
static bool is_repository(const struct git_index_entry *entry)
{
    return (entry->mode & S_IFMT) == GIT_INDEX_REPOSITORY;
}

static struct git_index_entry *find_entry(const struct index *index, const char *name)
{
    size_t position = index ? (size_t)table_get_string(&index->positions, name) : 0;

    return position ? &index->entries.items[position - 1] : NULL;
}

static const struct protection *protection_of(const struct index *index, const char *name)
{
    autofree char *path = path_join(index->base, name);

    return scope_protection(path);
}

static void keep_entry(const struct git_index_entry *entry, void *context)
{
    struct pass *pass = context;
    struct index *index = pass->current;

    if (!is_repository(entry) && !S_ISDIR(entry->mode) &&
        !(table_get(&pass->tops, entry->name, strcspn(entry->name, "/")) &&
          protection_of(index, entry->name)))
        return;
    pass->name_bytes += strlen(entry->name);
    if (++pass->entries > MAX_ENTRIES || pass->name_bytes > MAX_NAME_BYTES) {
        index->problem = "is too large";
        return;
    }
    struct git_index_entry copy = *entry;
    copy.name = xstrdup(entry->name);
    vec_push(&index->entries, copy);
    table_put_string(&index->positions, copy.name, (void *)index->entries.count);
}

static bool read_file(struct pass *pass, const char *name, struct text *bytes)
{
    autofree char *path = path_join(pass->current->folder, name);
    size_t left = pass->bytes < MAX_BYTES ? MAX_BYTES - pass->bytes : 0;
    struct stat info;

    bool too_large = lstat(path, &info) == 0 && (size_t)info.st_size > left;
    bool done = !too_large && file_read_exact(AT_FDCWD, path, left, bytes);
    pass->bytes += bytes->length;
    if (!done)
        pass->current->problem = too_large ? "is too large" : "cannot be read";
    return done;
}

static size_t id_size_of(const char *folder)
{
    autofree char *repository = git_read_pointer(folder, "commondir", "");
    autofree char *settings = path_join(repository ? repository : folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, settings, git_config_only_first);
    const char *format = git_config_get(&config, "extensions.objectformat");
    return format && string_equal(format, "sha256") ? 32 : 20;
}

/* False if the index is malformed. */
static bool read_entries(struct pass *pass, struct index *index)
{
    size_t id_size = index->id_size = id_size_of(index->folder);
    autotext struct text bytes = {0};
    autotext struct text shared = {0};

    if (!read_file(pass, "index", &bytes))
        return true;
    enum git_index_form form = git_index_parse(bytes.data, bytes.length, id_size, keep_entry, pass);
    index->split = form == GIT_INDEX_SPLIT;
    if (!index->split)
        return form == GIT_INDEX_WHOLE;
    while (index->entries.count > 0)
        free(index->entries.items[--index->entries.count].name);
    table_free(&index->positions, NULL);
    struct reader own = reader_over(bytes.data, bytes.length);
    autofree char *name = git_index_shared_name(own, id_size);
    return name && read_file(pass, name, &shared) &&
           git_index_parse_split(own, reader_over(shared.data, shared.length), id_size, keep_entry,
                                 pass);
}

static void read_index(struct pass *pass, struct index *index)
{
    const struct index *old = pass == &first ? NULL : table_get_string(&first.by_tree, index->tree);
    autofree char *path = path_join(index->folder, "index");

    if (lstat(path, &index->info) < 0) {
        index->problem = errno == ENOENT || errno == ENOTDIR ? NULL : "cannot be read";
        return;
    }
    if (old && !old->split && string_equal(old->folder, index->folder) &&
        snapshot_is_untouched(&old->info, &index->info)) {
        index->entries = old->entries;
        index->positions = old->positions;
        index->problem = old->problem;
        return;
    }
    vec_each (protection, &scope.protections) {
        if (protection->kind < PROTECT_HELD || !path_within(protection->path, index->base))
            continue;
        const char *name = path_relative(protection->path, index->base);
        table_put(&pass->tops, name, strcspn(name, "/"), pass);
    }
    pass->current = index;
    if (!read_entries(pass, index) && !index->problem)
        index->problem = "is not as git writes it";
    table_free(&pass->tops, NULL);
}

static void add_tree(struct pass *pass, const char *named)
{
    autofree char *entry = path_join(named, ".git");
    autofree char *tree = path_exists(entry) ? path_canonical(named) : NULL;
    autofree char *folder =
        tree && !table_get_string(&pass->by_tree, tree) ? git_folder_of(tree) : NULL;

    if (!folder || (!scope_writes(folder) && !scope_writes(tree)))
        return;
    struct index *index = xcalloc(1, sizeof(*index));
    /* A worktree that the box cannot write has no mounts, so it borrows the workspace's list. */
    bool writable = scope_writes(tree) && !scope_protection(tree);
    index->tree = take_memory(&tree);
    index->folder = take_memory(&folder);
    index->base = writable ? index->tree : scope.workspace;
    vec_push(&pass->indexes, index);
    table_put_string(&pass->by_tree, index->tree, index);
}

/* The audit as a whole has a deadline, so only the start needs one here. */
static bool is_late(struct pass *pass)
{
    return pass->late = pass == &first && snapshot_is_late();
}

/* The list grows while it is read, because a listed repository has an index too. */
static void read_indexes(struct pass *pass, void (*judge)(struct pass *, const struct index *))
{
    add_tree(pass, scope.workspace);
    vec_each (tree, &scope.items[SCOPE_TREE])
        add_tree(pass, *tree);
    for (size_t i = 0; i < pass->indexes.count; i++) {
        struct index *index = pass->indexes.items[i];

        if (is_late(pass))
            return;
        read_index(pass, index);
        vec_each (entry, &index->entries) {
            autofree char *path = path_join(index->tree, entry->name);
            if (is_repository(entry) && !is_late(pass) && ++pass->listed <= MAX_TREES)
                add_tree(pass, path);
        }
        if (judge)
            judge(pass, index);
    }
}

void audit_index_begin(void)
{
    read_indexes(&first, NULL);
}

/* Only git can tell whether the file has the old contents or the new, so the supervisor asks it. */
static void note_changed(const struct index *index, const char *name,
                         const struct git_index_entry *old, bool explained)
{
    autofree char *path = path_join(index->tree, name);
    autotext struct text was = {0};
    const struct protection *protection = protection_of(index, name);
    bool own = index->base == index->tree;

    /* git writes a held file's copy, and the summary lists that. */
    if (!protection || (own && protection->kind == PROTECT_HELD))
        return;
    for (size_t i = 0; old && i < index->id_size; i++)
        text_printf(&was, "%02x", old->id[i]);
    if (own && protection->kind == PROTECT_READ_ONLY && strlen(name) <= AUDIT_MAX_TEXT)
        reply_add(&stale_file_record, &(struct stale_file){index->tree, name, text_string(&was)});
    if (!explained)
        scope_report(path, own ? FOUND_STALE_FILE : FOUND_STALE_ENTRY, NULL);
}

/* agentjail-git makes this file for one command. */
static void note_left_sparse(const struct index *index)
{
    autofree char *path = path_join(index->folder, "info/sparse-checkout");
    autotext struct text patterns = {0};

    if (file_read_exact(AT_FDCWD, path, MAX_NAME_BYTES, &patterns) &&
        string_after(text_string(&patterns), "# agentjail removes"))
        scope_report(path, FOUND_LEFT_SPARSE, NULL);
}

/* git notes a file's time and size in the index when it has written or read that very file. */
static bool describes(const struct git_index_entry *entry, const struct stat *info)
{
    return (uint32_t)info->st_mtim.tv_sec == entry->modified &&
           (entry->size == 0 || (uint32_t)info->st_size == entry->size);
}

/* Whether a changed entry records the user's own edit of the file, or a file not checked out. */
static bool is_explained(const struct git_index_entry *entry, const struct git_index_entry *old,
                         const char *path)
{
    struct stat info;

    if (lstat(path, &info) < 0 || stub_is_marked(info.st_mode))
        return entry->skipped;
    bool was_recorded = old && old->size > 0 && describes(old, &info) &&
                        old->nanoseconds == (uint32_t)info.st_mtim.tv_nsec &&
                        !snapshot_is_newer(&info);
    return describes(entry, &info) &&
           !(was_recorded && memcmp(old->id, entry->id, sizeof(old->id)) != 0);
}

/* Only git's objects say which repositories a sparse folder lists, so all that are there count. */
static void search_folder(struct pass *pass, const char *folder, bool newly_listed)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);

    if (!listing && errno != ENOENT && errno != ENOTDIR)
        scope_report(folder, UNCHECKED_SPARSE, NULL);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(folder, entry->d_name);

        if (++pass->searched > MAX_SEARCHED)
            return;
        if (string_equal(entry->d_name, ".git")) {
            audit_git_tree(folder, newly_listed);
            add_tree(pass, folder);
        } else if (entry->d_type == DT_DIR) {
            search_folder(pass, child, newly_listed);
        }
    }
}

static void compare(struct pass *pass, const struct index *index)
{
    const struct index *before = table_get_string(&first.by_tree, index->tree);
    autofree char *file = path_join(index->folder, "index");

    if (index->problem)
        scope_report(file, UNCHECKED_INDEX, index->problem);
    vec_each (entry, &index->entries) {
        autofree char *path = path_join(index->tree, entry->name);
        const struct git_index_entry *old = find_entry(before, entry->name);
        bool listed = old && old->mode == entry->mode;
        bool same = listed && memcmp(old->id, entry->id, sizeof(old->id)) == 0;

        if (is_repository(entry))
            audit_git_tree(path, !listed);
        else if (S_ISDIR(entry->mode))
            search_folder(pass, path, !same);
        /* During a conflict a name has several entries, and the table holds the last. */
        if (!same && before && entry == find_entry(index, entry->name) && !S_ISDIR(entry->mode) &&
            (!entry->skipped || path_exists(path)))
            note_changed(index, entry->name, old, is_explained(entry, old, path));
    }
    if (index->entries.count > 0)
        note_left_sparse(index);
    if (!before || index->problem || !index->info.st_mode)
        return;
    vec_each (old, &before->entries) {
        autofree char *path = path_join(index->tree, old->name);
        if (index->base == index->tree && !old->skipped && !find_entry(index, old->name) &&
            path_exists(path))
            note_changed(index, old->name, old, false);
    }
}

void audit_index_compare(void)
{
    static struct pass last;

    read_indexes(&last, compare);
    if (first.late)
        scope_report(scope.workspace, UNCHECKED_BASELINE, NULL);
    if (last.listed > MAX_TREES || last.searched > MAX_SEARCHED)
        scope_report(scope.workspace, UNCHECKED_REPOSITORIES, NULL);
}
