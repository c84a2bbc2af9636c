/* SPDX-License-Identifier: MIT */
/*
 * A limit cuts the list short instead of failing the job, since the audit needs this same process
 * afterwards.
 */
#include "scanner/tree/job.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/stall.h"
#include "base/table.h"
#include "base/work_tree.h"
#include "proto/review_proto.h"
#include "proto/tree_proto.h"
#include "scanner/reply.h"
#include "scanner/review/staged.h"
#include "scanner/tree/ignore.h"

enum {
    SMALL_FOLDER = 32, /* an ignored folder is listed if it has no more names, at all depths */
    MAX_POINTER_BYTES = PATH_MAX,
    NAMES_PER_CLOCK = 256,
    SHA1_DIGITS = 40,
};

struct walk {
    const char *workspace;
    const char *excludes;
    VEC(struct tree_hint) hints;
    struct table hinted;
    struct table foreign;
    struct ignore_rules rules;
    struct text path;
    struct text out;
    size_t names;
    uint64_t began;
    const char *cut;
};

/* What a folder hands down to its entries. */
struct place {
    unsigned depth;
    uint8_t flags;           /* TREE_IGNORED and TREE_FOREIGN are inherited */
    size_t git;              /* the length of the nearest git folder's path, or 0 */
    const char *branch;      /* that its HEAD names, or NULL */
    size_t first_rule;       /* of this work tree */
    struct tracked *tracked; /* NULL outside a work tree */
    size_t *allowance;       /* of names, in an ignored folder that may prove too large */
};

/* Each name starts with its d_type. */
static int by_name(const void *first, const void *second)
{
    return strcmp(*(char *const *)first + 1, *(char *const *)second + 1);
}

static bool has_name(const strings *names, const char *name)
{
    char typed[NAME_MAX] = "?";
    const char *key = typed;

    string_copy(typed + 1, sizeof(typed) - 1, name);
    return names->count && bsearch(&key, names->items, names->count, sizeof(key), by_name);
}

static bool read_names(DIR *folder, size_t most, strings *names)
{
    for (const struct dirent *entry; (entry = file_next_entry(folder));) {
        if (names->count == most)
            return false;
        size_t length = strlen(entry->d_name);
        char *typed = xrealloc(NULL, length + 2, 1);

        *typed = (char)entry->d_type;
        memcpy(typed + 1, entry->d_name, length + 1);
        vec_push(names, typed);
    }
    if (names->count > 1)
        qsort(names->items, names->count, sizeof(char *), by_name);
    return true;
}

static char *read_line(int folder, const char *name)
{
    autotext struct text line = {0};

    return xstrdup(file_read_exact(folder, name, MAX_POINTER_BYTES, &line) ? string_trim(line.data)
                                                                           : "");
}

static bool is_ref(int folder, const char *name)
{
    autofree char *ref = read_line(folder, name);

    return string_after(ref, "ref: refs/") || strspn(ref, "0123456789abcdef") >= SHA1_DIGITS;
}

static void mark_foreign(struct walk *walk, const char *prefix, const char *name)
{
    autofree char *path = xasprintf("%s/%s%s", walk->path.data, prefix, name);

    table_put_string(&walk->foreign, path, walk);
}

static void mark_branch(struct walk *walk, int folder)
{
    autofree char *head = read_line(folder, "HEAD");
    const char *branch = string_after(head, "ref: ");

    if (branch) {
        mark_foreign(walk, "", branch);
        mark_foreign(walk, "logs/", branch);
    }
}

/* Work in the repository's other work trees goes on during a run, and is not the run's. */
static void find_foreign(struct walk *walk, int git)
{
    static const char *const own_files[] = {"HEAD",       "index",        "logs/HEAD",
                                            "MERGE_HEAD", "MERGE_MSG",    "MERGE_MODE",
                                            "sequencer",  "rebase-merge", "rebase-apply"};
    autodir DIR *others = file_open_folder(git, "worktrees");
    size_t count = 0;

    if (others && !path_within(walk->path.data, walk->workspace) &&
        string_ends_with(walk->path.data, "/.git")) {
        mark_branch(walk, git);
        for (size_t i = 0; i < ARRAY_LEN(own_files); i++)
            mark_foreign(walk, "", own_files[i]);
    }
    for (const struct dirent *entry;
         others && count++ < UINT16_MAX && (entry = file_next_entry(others));) {
        autoclose int other =
            file_open_exact(dirfd(others), entry->d_name, O_PATH | O_DIRECTORY, 0);
        autofree char *pointer = read_line(other, "gitdir");
        autofree char *own = xasprintf("%s/worktrees/%s", walk->path.data, entry->d_name);
        autofree char *spelled = path_join(own, pointer);
        autofree char *tree = *pointer == '/' ? xstrdup(spelled) : path_canonical(spelled);

        if (*pointer && !path_within(tree, walk->workspace)) {
            mark_foreign(walk, "worktrees/", entry->d_name);
            mark_branch(walk, other);
        }
    }
}

static void enter_work_tree(struct walk *walk, struct place *place, struct tracked *tracked,
                            const char *tree)
{
    autofree char *exclude = path_join(tree, ".git/info/exclude");

    tracked->tree = xstrdup(tree);
    place->tracked = tracked;
    place->first_rule = walk->rules.list.count;
    if (walk->excludes)
        ignore_load(&walk->rules, AT_FDCWD, walk->excludes, tree);
    ignore_load(&walk->rules, AT_FDCWD, exclude, tree);
}

static void add_name(struct walk *walk, const char *name, const struct place *place,
                     uint64_t staged)
{
    record_add(&walk->out, &tree_name_record,
               &(struct tree_name){name, (uint8_t)place->depth, place->flags, staged});
    if (++walk->names > TREE_MAX_NAMES)
        walk->cut = "it has more than a million files";
    else if (walk->names % NAMES_PER_CLOCK == 0 && loop_now() - walk->began > TREE_LIMIT_MS)
        walk->cut = "listing its files took too long";
}

static bool visit(struct walk *walk, int parent, const char *name, bool is_folder,
                  struct place place);

/* Submodules and worktrees have git folders within the repository's. */
static bool is_inner_git_folder(const struct walk *walk, const struct place *place,
                                const strings *names)
{
    const char *inside = walk->path.data + place->git;

    return place->git &&
           (string_after(inside, "/modules/") || string_after(inside, "/worktrees/")) &&
           has_name(names, "HEAD");
}

/* False if the folder cannot be listed, or has more names than its allowance. */
static bool list_folder(struct walk *walk, int parent, const char *name, struct place place)
{
    __attribute__((cleanup(strings_free))) strings names = {0};
    __attribute__((cleanup(tracked_free))) struct tracked tracked = {0};
    autodir DIR *folder = file_open_folder(parent, *name ? name : walk->path.data);
    autofree char *head = NULL;
    size_t rules = walk->rules.list.count;
    size_t length = walk->path.length;
    bool whole = true;

    if (!folder || place.depth == TREE_MAX_DEPTH || length + NAME_MAX + 2 > PATH_MAX ||
        !read_names(folder, place.allowance ? *place.allowance : TREE_MAX_NAMES, &names) ||
        (place.allowance && has_name(&names, "CACHEDIR.TAG")))
        return false;
    if (place.allowance)
        *place.allowance -= names.count;
    if (is_inner_git_folder(walk, &place, &names))
        place.flags |= TREE_GIT_FOLDER;
    add_name(walk, name, &place, 0);
    if (place.flags & TREE_GIT_FOLDER) {
        place.git = length;
        head = read_line(dirfd(folder), "HEAD");
        place.branch = string_after(head, "ref: ");
        find_foreign(walk, dirfd(folder));
    }
    if (!place.git && has_name(&names, ".git"))
        enter_work_tree(walk, &place, &tracked, walk->path.data);
    if (!place.git && has_name(&names, ".gitignore"))
        ignore_load(&walk->rules, dirfd(folder), ".gitignore", walk->path.data);
    place.depth++;
    place.flags &= TREE_IGNORED | TREE_FOREIGN;
    for (size_t i = 0; whole && !walk->cut && i < names.count; i++) {
        text_add(&walk->path, "/");
        text_add(&walk->path, names.items[i] + 1);
        whole = visit(walk, dirfd(folder), names.items[i] + 1, *names.items[i] == DT_DIR, place);
        walk->path.data[walk->path.length = length] = '\0';
    }
    ignore_drop(&walk->rules, rules);
    return whole;
}

static bool is_tracked(const struct walk *walk, const struct place *place)
{
    return place->tracked && tracked_has(place->tracked, walk->path.data);
}

static bool visit_folder(struct walk *walk, int parent, const char *name, struct place place,
                         enum tree_hint_kind hint)
{
    size_t allowance = SMALL_FOLDER;
    size_t written = walk->out.length;
    bool on_trial = place.allowance != NULL;
    bool passes = hint == HINT_PASS;

    if (hint == HINT_SAME && !place.flags) {
        place.flags = TREE_SAME;
        add_name(walk, name, &place, 0);
        return true;
    }
    if (string_equal(name, ".git") && !place.git)
        place.flags |= TREE_GIT_FOLDER;
    if ((place.flags & TREE_IGNORED) && !place.git && !on_trial && !hint &&
        !is_tracked(walk, &place)) {
        place.allowance = &allowance;
        passes = string_equal(name, "node_modules") || string_equal(name, "__pycache__");
    }
    if (!passes && !stall_at(walk->path.data) && list_folder(walk, parent, name, place))
        return true;
    if (on_trial)
        return false;
    walk->out.length = written;
    place.flags |= TREE_UNLISTED;
    add_name(walk, name, &place, 0);
    return true;
}

/* False if the ignored folder that it lies in has proved too large. */
static bool visit(struct walk *walk, int parent, const char *name, bool is_folder,
                  struct place place)
{
    const struct tree_hint *hint = table_get(&walk->hinted, walk->path.data, walk->path.length);
    bool in_git_folder = place.git && place.git + 1 + strlen(name) == walk->path.length;

    if ((hint && hint->kind == HINT_OMIT) ||
        (place.depth == 1 && string_after(name, ".agentjail-apply-")))
        return true;
    if (place.git && table_get(&walk->foreign, walk->path.data, walk->path.length))
        place.flags |= TREE_FOREIGN;
    if (!place.git && !string_equal(name, ".git") &&
        ignore_matches(&walk->rules, place.first_rule, &walk->path, is_folder))
        place.flags |= TREE_IGNORED;
    if (is_folder)
        return visit_folder(walk, parent, name, place, hint ? hint->kind : 0);
    if ((place.flags & TREE_IGNORED) && !place.allowance && (place.git || is_tracked(walk, &place)))
        place.flags &= (uint8_t)~TREE_IGNORED;
    if (place.branch && string_equal(walk->path.data + place.git + 1, place.branch))
        place.flags |= TREE_CHECKED_OUT;
    if (((place.flags & TREE_CHECKED_OUT) || (in_git_folder && string_equal(name, "HEAD"))) &&
        !is_ref(parent, name))
        place.flags |= TREE_BAD_REF;
    add_name(walk, name, &place,
             in_git_folder && string_equal(name, "index")
                 ? staged_digest(parent, parent, REVIEW_FORMAT)
                 : 0);
    return true;
}

/*
 * The workspace may be a part of a work tree, whose rules then hold in it. One that the tree
 * ignores is a project of its own, as under a home that is a repository and ignores "*".
 */
static void load_rules_above(struct walk *walk, struct place *place, struct tracked *tracked)
{
    autofree char *tree = work_tree_around(walk->workspace);

    if (!tree || string_equal(tree, walk->workspace) || !path_within(walk->workspace, tree))
        return;
    enter_work_tree(walk, place, tracked, tree);
    for (const char *end = walk->workspace + strlen(tree); end; end = strchr(end + 1, '/')) {
        autofree char *folder = xstrndup(walk->workspace, (size_t)(end - walk->workspace));
        autofree char *file = path_join(folder, ".gitignore");

        ignore_load(&walk->rules, AT_FDCWD, file, folder);
        text_clear(&walk->path);
        text_add_bytes(&walk->path, walk->workspace,
                       (size_t)(strchrnul(end + 1, '/') - walk->workspace));
        if (ignore_matches(&walk->rules, 0, &walk->path, true)) {
            ignore_drop(&walk->rules, 0);
            return;
        }
    }
}

static void visit_root(struct walk *walk, const struct tree_root *root)
{
    __attribute__((cleanup(tracked_free))) struct tracked tracked = {0};
    struct place place = {.flags = root->is_git ? TREE_GIT_FOLDER : 0};

    if (!root->is_git)
        load_rules_above(walk, &place, &tracked);
    text_clear(&walk->path);
    text_add(&walk->path, root->path);
    visit_folder(walk, AT_FDCWD, "", place, HINT_ENTER);
    ignore_drop(&walk->rules, 0);
}

void tree_job(struct reader *request, const struct fdpass_fds *fds)
{
    struct walk walk = {.began = loop_now()};

    (void)fds;
    for (struct tree_hint hint; record_take(request, &tree_hint_record, &hint);)
        vec_push(&walk.hints, hint);
    vec_each (hint, &walk.hints) {
        if (hint->kind == HINT_EXCLUDES)
            walk.excludes = hint->path;
        else if (!table_get_string(&walk.hinted, hint->path))
            table_put_string(&walk.hinted, hint->path, hint);
    }
    for (struct tree_root root; record_take(request, &tree_root_record, &root);) {
        walk.workspace = walk.workspace ?: root.path;
        visit_root(&walk, &root);
    }
    if (walk.cut)
        reply_add(&tree_cut_record, &(struct tree_cut){walk.cut});
    else
        reply_add_records(&walk.out);
    table_free(&walk.hinted, NULL);
    table_free(&walk.foreign, NULL);
    text_free(&walk.path);
    text_free(&walk.out);
    free(walk.hints.items);
    free(walk.rules.list.items);
}
