/* SPDX-License-Identifier: MIT */
/*
 * Finds untracked files by name without walking the tree. git's index names the project's folders.
 * The first of those, and those that hold a package, are listed; in the rest two names are tried.
 * A few untracked folders are looked into as well, since a new package is not in the index yet.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/table.h"
#include "proto/token_proto.h"
#include "scanner/git_index_file.h"
#include "scanner/reply.h"
#include "scanner/token_jobs.h"

enum {
    MAX_REPOSITORIES = 256,
    LISTED_TRACKED = 500, /* folders, besides the packages */
    LISTED_UNTRACKED = 100,
    TRIED_UNTRACKED = 1000,
    UNTRACKED_DEPTH = 3,
    LISTED_ENTRIES = 1000, /* in one folder */
};

struct folder {
    char *path;
    unsigned depth; /* below the nearest folder that git knows */
    bool is_package;
};

struct search {
    const char *workspace;
    const char *tree; /* whose index is being read */
    char *last;       /* the folder of its previous entry */
    strings patterns;
    VEC(struct folder *) queue;
    struct table folders;
    struct table tracked; /* the paths that would otherwise match */
    struct table sent;
    unsigned repositories;
    unsigned untracked;
};

static const char *const usual_names[] = {".env", ".env.local"};
static const char *const package_files[] = {
    "package.json", "pyproject.toml", "requirements.txt", "go.mod",        "Cargo.toml",
    "Gemfile",      "pom.xml",        "build.gradle",     "composer.json", "Dockerfile"};

/* The position of the pattern that matches a name, or with `path` set, a path; or -1. */
static int pattern_for(const struct search *search, const char *name, const char *path)
{
    vec_each (pattern, &search->patterns)
        if (**pattern == '/' ? string_equal(path ?: name, path ? *pattern : path_name(*pattern))
                             : fnmatch(*pattern, name, 0) == 0)
            return (int)(pattern - search->patterns.items);
    return -1;
}

static struct folder *add_folder(struct search *search, const char *path, unsigned depth)
{
    struct folder *folder = table_get_string(&search->folders, path);

    if (folder || !path_within(path, search->workspace))
        return folder;
    if (depth == 0 && !string_equal(path, search->workspace)) {
        autofree char *parent = path_parent(path);
        add_folder(search, parent, 0);
    }
    folder = xcalloc(1, sizeof(*folder));
    *folder = (struct folder){xstrdup(path), depth, false};
    table_put_string(&search->folders, path, folder);
    vec_push(&search->queue, folder);
    return folder;
}

static void visit_entry(const struct git_index_entry *entry, void *context)
{
    struct search *search = context;
    const char *slash = strrchr(entry->name, '/');
    const char *name = slash ? slash + 1 : entry->name;
    size_t length = (size_t)(name - entry->name);
    bool is_repository = (entry->mode & S_IFMT) == GIT_INDEX_REPOSITORY;
    bool matches = pattern_for(search, name, NULL) >= 0;
    bool marks = matches || is_repository;

    for (size_t i = 0; i < ARRAY_LEN(package_files); i++)
        marks |= *name == *package_files[i] && string_equal(name, package_files[i]);
    if (!marks && search->last && strncmp(search->last, entry->name, length) == 0)
        return;
    free(search->last);
    search->last = xstrndup(entry->name, length);
    autofree char *path = path_join(search->tree, entry->name);
    autofree char *parent = path_parent(path);
    struct folder *folder = add_folder(search, is_repository ? path : parent, 0);
    if (folder)
        folder->is_package |= marks;
    if (matches)
        table_put_string(&search->tracked, path, search);
}

/* Where there is no index that git would read, every file counts as untracked. */
static void read_index(struct search *search, const char *tree)
{
    if (++search->repositories > MAX_REPOSITORIES)
        return;
    search->tree = tree;
    release_memory(&search->last);
    git_index_file_visit(tree, visit_entry, search);
}

/* A link counts as the file that it leads to. A folder called .env is Python's. */
static void consider(struct search *search, const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    autowalk struct path_walk walk = path_walk(path);
    int pattern = pattern_for(search, path_name(path), path);
    int own = pattern_for(search, path_name(walk.path), walk.path);
    if (pattern < 0 || walk.missing || !S_ISREG(walk.info.st_mode) || walk.info.st_size == 0 ||
        table_get_string(&search->tracked, walk.path) || table_get_string(&search->sent, walk.path))
        return;
    table_put_string(&search->sent, walk.path, search);
    reply_add(&search_match_record,
              &(struct search_match){walk.path, (uint32_t)(own < 0 ? pattern : own)});
}

/* False if it saw only a part of the folder. */
static bool list_folder(struct search *search, const struct folder *folder)
{
    __attribute__((cleanup(strings_free))) strings files = {0};
    __attribute__((cleanup(strings_free))) strings children = {0};
    autodir DIR *listing = opendir(folder->path);
    const struct dirent *entry = NULL;
    unsigned depth = folder->depth;

    for (unsigned count = 0;
         listing && (entry = file_next_entry(listing)) && count < LISTED_ENTRIES; count++) {
        const char *name = entry->d_name;

        if (string_equal(name, ".git")) {
            if (!string_equal(folder->path, search->workspace))
                read_index(search, folder->path);
            depth = 0;
        } else if (string_equal(name, "pyvenv.cfg") || string_equal(name, "CACHEDIR.TAG")) {
            depth = UNTRACKED_DEPTH;
        } else if (entry->d_type == DT_DIR) {
            if (!string_equal(name, "node_modules"))
                vec_push(&children, path_join(folder->path, name));
        } else if (pattern_for(search, name, NULL) >= 0) {
            vec_push(&files, xstrdup(name));
        }
    }
    vec_each (name, &files)
        consider(search, folder->path, *name);
    vec_each (child, &children)
        if (depth < UNTRACKED_DEPTH && !table_get_string(&search->folders, *child) &&
            search->untracked++ < TRIED_UNTRACKED)
            add_folder(search, *child, depth + 1);
    return listing && !entry;
}

static void release_folder(void *folder)
{
    free(((struct folder *)folder)->path);
    free(folder);
}

void find_untracked_job(struct reader *request, const struct fdpass_fds *fds)
{
    unsigned budgets[] = {LISTED_TRACKED, LISTED_UNTRACKED};
    struct search search = {0};
    struct search_place place;

    (void)fds;
    if (!record_take(request, &search_place_record, &place))
        die("the scanner got a malformed request");
    search.workspace = place.workspace;
    for (struct search_pattern one; record_take(request, &search_pattern_record, &one);)
        vec_push(&search.patterns, xstrdup(one.text));
    add_folder(&search, place.workspace, 0);
    add_folder(&search, place.folder, 0);
    vec_each (folder, &search.queue)
        (*folder)->is_package = true;
    /* The workspace may be a part of a work tree. */
    for (autofree char *tree = xstrdup(place.workspace); *tree; *strrchr(tree, '/') = '\0') {
        autofree char *pointer = path_join(tree, ".git");

        if (path_exists(pointer)) {
            read_index(&search, tree);
            break;
        }
    }
    vec_each (pattern, &search.patterns)
        if (**pattern == '/')
            consider(&search, "/", *pattern);
    for (size_t i = 0; i < search.queue.count; i++) {
        const struct folder *folder = search.queue.items[i];
        unsigned *budget = &budgets[folder->depth > 0];
        bool listed = folder->is_package || *budget > 0;

        *budget -= listed && !folder->is_package;
        if (!listed || !list_folder(&search, folder))
            for (size_t name = 0; name < ARRAY_LEN(usual_names); name++)
                consider(&search, folder->path, usual_names[name]);
    }
    free(search.last);
    free(search.queue.items);
    strings_free(&search.patterns);
    table_free(&search.folders, release_folder);
    table_free(&search.tracked, NULL);
    table_free(&search.sent, NULL);
}
