#include "scanner/audit_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "formats/git/git_config.h"
#include "formats/git/git_index.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/protect.h"
#include "scanner/audit_git.h"
#include "scanner/audit_note.h"
#include "scanner/git.h"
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
    bool split;
    VEC(struct git_index_entry) entries;
    struct table positions; /* in `entries`, plus one, by name */
};

struct scan {
    const struct plan *plan;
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

static struct scan first;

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

static const struct protection *protect_of(const struct scan *scan, const struct index *index,
                                           const char *name)
{
    autofree char *path = path_join(index->base, name);

    return protect_covering(scan->plan, path);
}

static void keep_entry(const struct git_index_entry *entry, void *context)
{
    struct scan *scan = context;
    struct index *index = scan->current;

    if (!is_repository(entry) && !S_ISDIR(entry->mode) &&
        !(table_get(&scan->tops, entry->name, strcspn(entry->name, "/")) &&
          protect_of(scan, index, entry->name)))
        return;
    scan->name_bytes += strlen(entry->name);
    if (++scan->entries > MAX_ENTRIES || scan->name_bytes > MAX_NAME_BYTES) {
        index->problem = "is too large";
        return;
    }
    struct git_index_entry copy = *entry;
    copy.name = xstrdup(entry->name);
    vec_push(&index->entries, copy);
    table_put_string(&index->positions, copy.name, (void *)index->entries.count);
}

static bool read_file(struct scan *scan, const char *name, struct text *bytes)
{
    autofree char *path = path_join(scan->current->folder, name);
    size_t left = scan->bytes < MAX_BYTES ? MAX_BYTES - scan->bytes : 0;
    struct stat info;

    bool too_large = lstat(path, &info) == 0 && (size_t)info.st_size > left;
    bool done = !too_large && file_read_exact(AT_FDCWD, path, left, bytes);
    scan->bytes += bytes->length;
    if (!done)
        scan->current->problem = too_large ? "is too large" : "cannot be read";
    return done;
}

static size_t id_size_of(const char *folder)
{
    autofree char *repository = git_read_pointer(folder, "commondir", "");
    autofree char *settings = path_join(repository ? repository : folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, settings, git_config_only_first, NULL);
    const char *format = git_config_get(&config, "extensions.objectformat");
    return format && string_equal(format, "sha256") ? 32 : 20;
}

/* False if the index is malformed. */
static bool read_entries(struct scan *scan, struct index *index)
{
    size_t id_size = id_size_of(index->folder);
    autotext struct text bytes = {0};
    autotext struct text shared = {0};

    if (!read_file(scan, "index", &bytes))
        return true;
    enum git_index_form form = git_index_parse(bytes.data, bytes.length, id_size, keep_entry, scan);
    index->split = form == GIT_INDEX_SPLIT;
    if (!index->split)
        return form == GIT_INDEX_WHOLE;
    while (index->entries.count > 0)
        free(index->entries.items[--index->entries.count].name);
    table_free(&index->positions, NULL);
    struct reader own = reader_over(bytes.data, bytes.length);
    autofree char *name = git_index_shared_name(own, id_size);
    return name && read_file(scan, name, &shared) &&
           git_index_parse_split(own, reader_over(shared.data, shared.length), id_size, keep_entry,
                                 scan);
}

static void read_index(struct scan *scan, struct index *index)
{
    const struct index *old = scan == &first ? NULL : table_get_string(&first.by_tree, index->tree);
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
    vec_each (protection, &scan->plan->protections->list) {
        if (protection->kind < PROTECT_READ_ONLY || !path_within(protection->path, index->base))
            continue;
        const char *name = path_relative(protection->path, index->base);
        table_put(&scan->tops, name, strcspn(name, "/"), scan);
    }
    scan->current = index;
    if (!read_entries(scan, index) && !index->problem)
        index->problem = "is not as git writes it";
    table_free(&scan->tops, NULL);
}

static void add_tree(struct scan *scan, const char *named)
{
    const struct plan *plan = scan->plan;
    autofree char *entry = path_join(named, ".git");
    autofree char *tree = path_exists(entry) ? path_canonical(named) : NULL;
    autofree char *folder =
        tree && !table_get_string(&scan->by_tree, tree) ? git_folder_of(tree) : NULL;

    if (!folder || (!host_box_writes(folder) && !host_box_writes(tree)))
        return;
    struct index *index = xcalloc(1, sizeof(*index));
    /* A worktree that the box cannot write has no mounts, so it borrows the workspace's list. */
    bool writable = host_box_writes(tree) && !protect_covering(plan, tree);
    index->tree = take_memory(&tree);
    index->folder = take_memory(&folder);
    index->base = writable ? index->tree : plan->policy->workspace;
    vec_push(&scan->indexes, index);
    table_put_string(&scan->by_tree, index->tree, index);
}

/* The audit as a whole has a deadline, so only the start needs one here. */
static bool is_late(struct scan *scan)
{
    return scan->late = scan == &first && snapshot_is_late();
}

/* The list grows while it is read, because a listed repository has an index too. */
static void scan_indexes(struct scan *scan, void (*judge)(struct scan *, const struct index *))
{
    add_tree(scan, scan->plan->policy->workspace);
    vec_each (tree, &scan->plan->protections->trees)
        add_tree(scan, *tree);
    for (size_t i = 0; i < scan->indexes.count; i++) {
        struct index *index = scan->indexes.items[i];

        if (is_late(scan))
            return;
        read_index(scan, index);
        vec_each (entry, &index->entries) {
            autofree char *path = path_join(index->tree, entry->name);
            if (is_repository(entry) && !is_late(scan) && ++scan->listed <= MAX_TREES)
                add_tree(scan, path);
        }
        if (judge)
            judge(scan, index);
    }
}

void audit_index_begin(const struct plan *plan)
{
    first.plan = plan;
    scan_indexes(&first, NULL);
}

static void note_stale(const struct scan *scan, const struct index *index, const char *name)
{
    autofree char *path = path_join(index->tree, name);
    const struct protection *protection = protect_of(scan, index, name);
    autotext struct text word = {0};

    if (!protection)
        return;
    autofree char *lifted = places_abbreviate(protection->path, scan->plan->policy->workspace);
    text_add_shell(&word, lifted);
    if (index->base == index->tree)
        audit_note(path, "git could not update it; see `git diff`, and run with --unprotect %s",
                   word.data);
    else
        audit_note(path, "changed in its worktree's index; see `git diff --cached` there");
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

    if (lstat(path, &info) < 0 || S_ISSOCK(info.st_mode))
        return entry->skipped;
    bool was_recorded = old && old->size > 0 && describes(old, &info) &&
                        old->nanoseconds == (uint32_t)info.st_mtim.tv_nsec &&
                        !snapshot_is_newer(&info);
    return describes(entry, &info) &&
           !(was_recorded && memcmp(old->id, entry->id, sizeof(old->id)) != 0);
}

/* Only git's objects say which repositories a sparse folder lists, so all that are there count. */
static void search_folder(struct scan *scan, const char *folder, bool newly_listed)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);

    if (!listing && errno != ENOENT && errno != ENOTDIR)
        audit_note(folder, "is in git's sparse index but cannot be listed, so it was not checked");
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(folder, entry->d_name);

        if (++scan->searched > MAX_SEARCHED)
            return;
        if (string_equal(entry->d_name, ".git")) {
            audit_git_tree(scan->plan, folder, newly_listed);
            add_tree(scan, folder);
        } else if (entry->d_type == DT_DIR) {
            search_folder(scan, child, newly_listed);
        }
    }
}

static void compare(struct scan *scan, const struct index *index)
{
    const struct index *before = table_get_string(&first.by_tree, index->tree);
    autofree char *file = path_join(index->folder, "index");

    if (index->problem)
        audit_note(file, "%s, so the repositories that it lists were not checked", index->problem);
    vec_each (entry, &index->entries) {
        autofree char *path = path_join(index->tree, entry->name);
        const struct git_index_entry *old = find_entry(before, entry->name);
        bool listed = old && old->mode == entry->mode;
        bool same = listed && memcmp(old->id, entry->id, sizeof(old->id)) == 0;

        if (is_repository(entry))
            audit_git_tree(scan->plan, path, !listed);
        else if (S_ISDIR(entry->mode))
            search_folder(scan, path, !same);
        /* During a conflict a name has several entries, and the table holds the last. */
        if (!same && before && entry == find_entry(index, entry->name) && !S_ISDIR(entry->mode) &&
            !is_explained(entry, old, path))
            note_stale(scan, index, entry->name);
    }
    if (!before || index->problem || !index->info.st_mode)
        return;
    vec_each (old, &before->entries) {
        autofree char *path = path_join(index->tree, old->name);
        if (index->base == index->tree && !old->skipped && !find_entry(index, old->name) &&
            path_exists(path))
            note_stale(scan, index, old->name);
    }
}

void audit_index_compare(const struct plan *plan)
{
    static struct scan last;

    last.plan = plan;
    scan_indexes(&last, compare);
    if (first.late)
        audit_note(plan->policy->workspace,
                   "took too long to record at the start, so it was not fully checked");
    if (last.listed > MAX_TREES || last.searched > MAX_SEARCHED)
        audit_note(plan->policy->workspace, "has too many embedded repositories to check");
}
