/* SPDX-License-Identifier: MIT */
/* git is shown a work tree that holds nothing but the ignore files, so it needs no overlay. */
#include "review/review_ignore.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "review/review_git.h"

#define IGNORE_FILE ".gitignore"

enum {
    NONE_IGNORED = 1, /* the status of check-ignore */
};

static char present;

struct skeleton {
    const struct review *review;
    const char *tree; /* the folder that `top` stands for */
    int top;
    struct table changes; /* by path */
    struct table folders;
};

/* Reads an ignore file as the box left it. One above the workspace is always the host's. */
static bool read_rules(const struct skeleton *skeleton, const char *path, struct text *rules)
{
    const struct review_layer *layer = skeleton->review->layers.items;
    autofree char *folder = path_parent(path);

    if (!path_within(folder, layer->root))
        return file_read_exact(AT_FDCWD, path, REVIEW_MAX_TEXT_BYTES, rules);
    return file_read_exact(table_get_string(&skeleton->changes, path) ? layer->upper : layer->host,
                           path_relative(path, layer->root), REVIEW_MAX_TEXT_BYTES, rules);
}

static void add_folder(struct skeleton *skeleton, const char *folder)
{
    if (table_get_string(&skeleton->folders, folder) || !path_within(folder, skeleton->tree))
        return;
    table_put_string(&skeleton->folders, folder, &present);
    autofree char *parent = path_parent(folder);
    autofree char *path = path_join(folder, IGNORE_FILE);
    const char *name = path_relative(path, skeleton->tree);
    autotext struct text rules = {0};

    add_folder(skeleton, parent);
    if (!read_rules(skeleton, path, &rules))
        return;
    autoclose int fd = review_store_make_way(skeleton->top, name)
                           ? file_open_exact(skeleton->top, name, O_WRONLY | O_CREAT | O_EXCL, 0600)
                           : -1;
    if (fd < 0 || !file_write_all(fd, text_string(&rules), rules.length))
        die_errno("cannot write in %s", skeleton->review->path);
}

static char *make_skeleton(const struct review *review, const strings *names, const char *prefix)
{
    autofree char *tree = xstrdup(review->workspace);

    for (const char *slash = prefix; (slash = strchr(slash, '/')) && strrchr(tree, '/') > tree;
         slash++)
        *strrchr(tree, '/') = '\0';
    char *path = review_git_scratch(review, "ignore-files");
    autoclose int top = file_open_exact(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    struct skeleton skeleton = {.review = review, .tree = tree, .top = top};

    vec_each (change, &review->changes)
        if (string_equal(path_name(change->path), IGNORE_FILE))
            table_put_string(&skeleton.changes, change->path, change);
    vec_each (name, names) {
        autofree char *file = path_join(review->workspace, *name);
        autofree char *folder = path_parent(file);

        add_folder(&skeleton, folder);
    }
    table_free(&skeleton.changes, NULL);
    table_free(&skeleton.folders, NULL);
    return path;
}

/* The box may have left its index unreadable. Then only the host's says what is tracked. */
static struct table tracked_names(const struct review *review, const char *git)
{
    autofree char *index = path_join(git, "index");
    autofree char *upper = review_git_upper(review, index, S_IFREG);
    autofree char *variable = upper ? xasprintf("GIT_INDEX_FILE=%s", upper) : NULL;
    struct git_call call = {.folder = review->workspace, .words = GIT_WORDS("ls-files", "-z")};
    const char *const *variables = GIT_WORDS(variable);
    autotext struct text listing = {0};
    struct table tracked = {0};
    struct error error;

    review_git_must(call, &listing);
    call.variables = variables;
    if (upper)
        work_tree_git_run(call, &listing, &error);
    each_name(name, &listing) table_put_string(&tracked, name, &present);
    return tracked;
}

struct table review_ignored(const struct review *review, const strings *names)
{
    const char *git = review_git_tree(review)->git;
    const char *prefix = git ? review_git_tree(review)->prefix : "";
    autofree char *lead = xasprintf("./%s", prefix);
    struct table tracked = git ? tracked_names(review, git) : (struct table){0};
    autofree char *own = git ? NULL : review_git_scratch_repository(review, "no-repository", 0);
    autofree char *skeleton = make_skeleton(review, names, prefix);
    autofree char *git_variable = xasprintf("GIT_DIR=%s", git ?: own);
    autotext struct text asked = {0};
    autotext struct text answer = {0};
    struct table ignored = {0};
    struct error error;

    /* Without "./", a name could pass for a pathspec's magic. */
    vec_each (name, names)
        if (!table_get_string(&tracked, *name))
            text_printf(&asked, "%s%s%c", lead, *name, 0);
    table_free(&tracked, NULL);
    int status = work_tree_git_run(
        (struct git_call){.folder = skeleton,
                          .words = GIT_WORDS("--no-literal-pathspecs", "check-ignore", "--no-index",
                                             "-z", "--stdin"),
                          .variables = GIT_WORDS(git_variable, "GIT_WORK_TREE=."),
                          .input = &asked},
        &answer, &error);
    if (status != 0 && status != NONE_IGNORED)
        die_because(&error, "cannot tell which files are ignored");
    each_name(name, &answer) table_put_string(&ignored, string_after(name, lead) ?: name, &present);
    return ignored;
}
