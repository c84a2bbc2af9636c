/* SPDX-License-Identifier: MIT */
#include "review/review_git.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"

enum {
    SHA1_ID_LENGTH = 40,
};

static char *ask_folder(const struct review *review, const char *option)
{
    autotext struct text output = {0};

    if (!work_tree_git_read(review->workspace, GIT_WORDS("rev-parse", option), &output) ||
        output.length == 0)
        return NULL;
    output.data[output.length - 1] = '\0';
    autofree char *path = path_join(review->workspace, output.data);
    return path_canonical(path);
}

const struct review_repository *review_git_repository(const struct review *review)
{
    static struct review_repository repository;
    autofree char *dot_git = path_join(review->workspace, ".git");

    if (!repository.git && path_exists(dot_git) &&
        (repository.common = ask_folder(review, "--git-common-dir")))
        repository.git = ask_folder(review, "--git-dir");
    return &repository;
}

const struct review_tree *review_git_tree(const struct review *review)
{
    static struct review_tree tree;
    autotext struct text output = {0};

    if (tree.prefix)
        return &tree;
    work_tree_git_read(review->workspace, GIT_WORDS("rev-parse", "--show-prefix"), &output);
    tree.prefix = xstrndup(text_string(&output), output.length - (output.length > 0));
    if (!*tree.prefix)
        tree.git = review_git_repository(review)->git;
    else if (!work_tree_git_read(
                 review->workspace,
                 GIT_WORDS("--no-literal-pathspecs", "check-ignore", review->workspace), &output))
        tree.git = ask_folder(review, "--git-dir");
    return &tree;
}

char *review_git_upper(const struct review *review, const char *path, mode_t type)
{
    vec_each (layer, &review->layers) {
        if (!path_within(path, layer->root))
            continue;
        autofree char *upper = path_join(layer->upper_path, path_relative(path, layer->root));
        autoclose int fd = file_open_exact(AT_FDCWD, upper, O_PATH | O_NOFOLLOW, 0);
        struct stat info;

        if (fd >= 0 && fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == type)
            return take_memory(&upper);
    }
    return NULL;
}

static char *scratch_root(const struct review *review)
{
    return xasprintf("%s/scratch-%d", review->path, getpid());
}

char *review_git_scratch(const struct review *review, const char *name)
{
    autofree char *root = scratch_root(review);
    char *path = path_join(root, name);
    autoclose int folder = file_remove_tree(AT_FDCWD, path) ? host_make_folder(path) : -1;

    if (folder < 0)
        die_errno("cannot create %s", path);
    return path;
}

char *review_git_scratch_repository(const struct review *review, const char *name, size_t id_length)
{
    char *path = review_git_scratch(review, name);
    const char *format =
        id_length > SHA1_ID_LENGTH ? "--object-format=sha256" : "--object-format=sha1";

    review_git_must(
        (struct git_call){.folder = path,
                          .words = GIT_WORDS("init", "-q", "--bare", "--template=", format),
                          .writes = true},
        NULL);
    return path;
}

void review_git_tidy(const struct review *review)
{
    autofree char *root = scratch_root(review);

    file_remove_tree(AT_FDCWD, root);
}

void review_git_must(struct git_call call, struct text *output)
{
    struct error error;

    if (work_tree_git_run(call, output, &error) != 0)
        die_with_fix(error,
                     "the review is kept; mend that and try again, or use `agentjail apply`");
}

char *review_git_line(struct git_call call)
{
    autotext struct text output = {0};

    review_git_must(call, &output);
    return xstrndup(text_string(&output), strcspn(text_string(&output), "\n"));
}

char *review_git_borrowing(const char *repository)
{
    struct text variable = {0};

    text_add(&variable, "GIT_ALTERNATE_OBJECT_DIRECTORIES=\"");
    for (const char *at = repository; *at; at++)
        text_printf(&variable, "\\%03o", (unsigned char)*at);
    text_add(&variable, "/objects\"");
    return text_take(&variable);
}
