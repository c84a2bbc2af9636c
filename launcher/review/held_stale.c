#include "review/held_stale.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "review/work_tree_git.h"

static struct {
    const char *workspace;
    struct stale_list list;
    strings wanted; /* for each file, the index's id when it was found */
} found;

/* "" if the index lacks the file; NULL if it has a link or a conflict there. */
static char *staged_id(const struct stale_file *file)
{
    autotext struct text entry = {0};

    if (!work_tree_git_read(file->tree, GIT_WORDS("ls-files", "-sz", "--", file->name), &entry))
        return NULL;
    if (entry.length == 0)
        return xstrdup("");
    const char *id = string_after(entry.data, "100644 ") ?: string_after(entry.data, "100755 ");
    size_t length = id ? strspn(id, "0123456789abcdef") : 0;
    const char *name = id ? string_after(id + length, " 0\t") : NULL;
    return string_equal(name, file->name) ? xstrndup(id, length) : NULL;
}

/* "" if the file is absent, or a stub stands in for it. */
static char *actual_id(const struct stale_file *file)
{
    autofree char *path = path_join(file->tree, file->name);
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_PATH, 0);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return errno == ENOENT ? xstrdup("") : NULL;
    if (!S_ISREG(info.st_mode))
        return xstrdup("");
    return work_tree_git_id(file->tree, GIT_WORDS("hash-object", "--", file->name));
}

enum stale_state held_stale_state(const struct stale_file *file)
{
    if (!path_exists(file->tree))
        return STALE_NO;
    autofree char *staged = staged_id(file);
    autofree char *actual = actual_id(file);

    if (!staged || !actual)
        return STALE_UNKNOWN;
    return string_equal(staged, actual)      ? STALE_NO
           : string_equal(actual, file->was) ? STALE_YES
                                             : STALE_EDITED;
}

struct stale_list held_stale_prune(const char *workspace)
{
    struct stale_list list = stale_list_read(workspace);
    size_t count = list.files.count;

    list.files.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stale_file *file = &list.files.items[i];
        enum stale_state state = held_stale_state(file);

        if (state == STALE_YES || state == STALE_UNKNOWN)
            list.files.items[list.files.count++] = *file;
        if (state == STALE_EDITED)
            report_with_fix(error_of("%s/%s was edited without the change that git could not write "
                                     "to it, so a commit would undo that change",
                                     file->tree, file->name),
                            "look at `git diff` before you commit");
    }
    if (list.files.count < count)
        stale_list_write(&list, workspace);
    return list;
}

void held_stale_find(const char *workspace, held_items *items)
{
    found.workspace = workspace;
    found.list = held_stale_prune(workspace);
    strings_free(&found.wanted);
    vec_each (file, &found.list.files) {
        char *wanted = staged_id(file);
        const char *verb = !*file->was                ? "added"
                           : string_equal(wanted, "") ? "deleted"
                                                      : "modified";

        vec_push(&found.wanted, wanted);
        vec_push(items,
                 (struct held_item){.path = path_join(file->tree, file->name), .verb = verb});
    }
}

static bool is_selected(const strings *paths, const struct stale_file *file)
{
    autofree char *path = path_join(file->tree, file->name);

    return held_item_is_selected(paths, path);
}

static const char *wanted_id(const struct stale_file *file)
{
    const char *wanted = found.wanted.items[file - found.list.files.items];

    if (!wanted)
        die_with_fix(error_of("git's index has no plain file for %s/%s", file->tree, file->name),
                     "look at `git status`, or drop it with `agentjail discard --held PATH`");
    return wanted;
}

static void print_change(const struct stale_file *file)
{
    const char *wanted = wanted_id(file);
    const char *sign = !*wanted ? "-" : !*file->was ? "+" : "";
    autofree char *name = string_escaped(file->name);
    autotext struct text change = {0};
    autotext struct text out = {0};

    if (!work_tree_git_read(file->tree,
                            *sign ? GIT_WORDS("cat-file", "blob", *wanted ? wanted : file->was)
                                  : GIT_WORDS("diff", "--text", "--no-color", "--no-ext-diff",
                                              "--no-textconv", file->was, wanted),
                            &change))
        die("git cannot show its version of %s/%s", file->tree, file->name);
    for (char *at = change.data;
         at && (at = memchr(at, '\0', change.length - (size_t)(at - change.data)));)
        *at = '?';
    text_printf(&out, "# git could not write this read-only file in a box\n--- a/%s\n+++ b/%s\n",
                name, name);
    char *rest = *sign ? change.data : strstr(text_string(&change), "@@");
    for (const char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        text_add(&out, sign);
        text_add_escaped(&out, line);
        text_add(&out, "\n");
    }
    stdout_write(&out);
}

void held_stale_print(const strings *paths)
{
    vec_each (file, &found.list.files)
        if (is_selected(paths, file))
            print_change(file);
}

/* git writes the file, so that the user's filters apply and the index records it. */
static void write_change(const struct stale_file *file)
{
    autofree char *path = path_join(file->tree, file->name);
    autofree char *parent = path_parent(path);
    autofree char *staged = staged_id(file);
    autoclose int folder = file_open_exact(AT_FDCWD, parent, O_PATH, 0);
    autotext struct text output = {0};

    if (!string_equal(staged, wanted_id(file)) || held_stale_state(file) != STALE_YES)
        die_with_fix(error_of("%s or git's version has just changed", path), "run this again");
    if (!*staged) {
        if (unlinkat(folder, path_name(path), 0) < 0)
            die_errno("cannot delete %s", path);
        return;
    }
    /* git skips a file whose time is as the index has it, and replaces a folder with all in it. */
    utimensat(folder, path_name(path), (struct timespec[]){{1, 0}, {1, 0}}, AT_SYMLINK_NOFOLLOW);
    if (unlinkat(folder, path_name(path), AT_REMOVEDIR) < 0 && errno == ENOTEMPTY)
        die_errno("cannot replace %s", path);
    if (!work_tree_git_write(file->tree, GIT_WORDS("checkout-index", "-fu", "--", file->name),
                             &output))
        die("git cannot write %s: %s", path, output.data ? string_trim(output.data) : "it failed");
}

void held_stale_apply(const strings *paths)
{
    held_stale_print(paths);
    vec_each (file, &found.list.files)
        if (is_selected(paths, file))
            write_change(file);
    held_stale_discard(paths);
}

void held_stale_discard(const strings *paths)
{
    size_t kept = 0;

    vec_each (file, &found.list.files)
        if (!is_selected(paths, file))
            found.list.files.items[kept++] = *file;
    if (kept == found.list.files.count)
        return;
    found.list.files.count = kept;
    stale_list_write(&found.list, found.workspace);
}
