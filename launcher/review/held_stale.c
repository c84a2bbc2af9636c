/* SPDX-License-Identifier: MIT */
#include "review/held_stale.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/report.h"
#include "review/patch.h"
#include "review/work_tree_git.h"

enum {
    MAX_BYTES = 256 << 20, /* of all the files that are shown */
};

/*
 * git's version of a file. A box can forge objects and attributes, so it is read once, and those
 * bytes are both compared with the real file and written.
 */
struct version {
    char *id; /* the index's, when the file was found */
    bool executable;
    bool read;
    struct text bytes;
};

static struct {
    const char *workspace;
    struct stale_list list;
    struct version versions[STALE_MAX_FILES];
    size_t bytes;
} found;

/* "" if the index lacks the file; NULL if it has a link or a conflict there. */
static char *staged_id(const struct stale_file *file, bool *executable)
{
    autotext struct text entry = {0};

    if (!work_tree_git_read(file->tree, GIT_WORDS("ls-files", "-sz", "--", file->name), &entry))
        return NULL;
    if (entry.length == 0)
        return xstrdup("");
    const char *id = string_after(entry.data, "100644 ") ?: string_after(entry.data, "100755 ");
    *executable = string_after(entry.data, "100755 ");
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
    autofree char *staged = staged_id(file, &(bool){false});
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
    if (found.list.files.count > STALE_MAX_FILES)
        found.list.files.count = STALE_MAX_FILES;
    vec_each (file, &found.list.files) {
        struct version *version = &found.versions[file - found.list.files.items];

        release_memory(&version->id);
        version->read = false;
        version->id = staged_id(file, &version->executable);
        const char *id = version->id ?: "?";
        vec_push(items, (struct held_item){.path = path_join(file->tree, file->name),
                                           .verb = !*file->was ? "added"
                                                   : !*id      ? "deleted"
                                                               : "modified",
                                           .digest = hash_fnv1a(HASH_START, id, strlen(id))});
    }
}

static bool is_selected(const strings *paths, const struct stale_file *file)
{
    autofree char *path = path_join(file->tree, file->name);

    return held_item_is_selected(paths, path);
}

static const struct version *version_of(const struct stale_file *file)
{
    struct version *version = &found.versions[file - found.list.files.items];
    autofree char *path = xasprintf("--path=%s", file->name);

    if (!version->id)
        die_with_fix(error_of("git's index has no plain file for %s/%s", file->tree, file->name),
                     "look at `git status`, or drop it with `agentjail discard --held PATH`");
    if (version->read)
        return version;
    text_clear(&version->bytes);
    if (*version->id &&
        (!work_tree_git_read(file->tree, GIT_WORDS("cat-file", "--filters", path, version->id),
                             &version->bytes) ||
         (found.bytes += version->bytes.length) > MAX_BYTES))
        die_with_fix(error_of("git cannot show its version of %s/%s", file->tree, file->name),
                     "look at `git diff`, then take it with `git checkout -- PATH`");
    version->read = true;
    return version;
}

static void add_without_nul(struct text *out, const struct text *bytes)
{
    for (size_t at = 0; at < bytes->length; at += strlen(bytes->data + at) + 1)
        text_printf(out, "%s%s", bytes->data + at,
                    at + strlen(bytes->data + at) < bytes->length ? "\\x00" : "");
}

static void print_change(const struct stale_file *file)
{
    const struct version *version = version_of(file);
    autofree char *path = path_join(file->tree, file->name);
    autofree char *name = string_escaped(file->name);
    autotext struct text actual = {0};
    autotext struct text before = {0};
    autotext struct text after = {0};
    autotext struct text hunks = {0};
    autotext struct text out = {0};

    if (*file->was && !file_read_exact(AT_FDCWD, path, MAX_BYTES, &actual))
        die_errno("cannot read %s", path);
    add_without_nul(&before, &actual);
    add_without_nul(&after, &version->bytes);
    if (!string_equal(text_string(&before), text_string(&after)))
        patch_hunks(&hunks, &before, &after);
    text_printf(&out, "# git could not write this read-only file in a box\n--- a/%s\n+++ b/%s\n",
                name, name);
    char *rest = hunks.data;
    for (const char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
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

static void write_change(const struct stale_file *file)
{
    const struct version *version = version_of(file);
    autofree char *path = path_join(file->tree, file->name);
    autofree char *parent = path_parent(path);
    autofree char *staged = staged_id(file, &(bool){false});
    autoclose int tree = file_open_exact(AT_FDCWD, file->tree, O_PATH | O_DIRECTORY, 0);

    if (!string_equal(staged, version->id) || held_stale_state(file) != STALE_YES)
        die_with_fix(error_of("%s or git's version has just changed", path), "run this again");
    autoclose int folder = review_store_make_way(tree, file->name)
                               ? file_open_exact(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0)
                               : -1;
    if (!*staged) {
        if (folder < 0 || unlinkat(folder, path_name(path), 0) < 0)
            die_errno("cannot delete %s", path);
        return;
    }
    /* A stub may be in its place. */
    if (folder < 0 || (unlinkat(folder, path_name(path), AT_REMOVEDIR) < 0 && errno == ENOTEMPTY) ||
        !file_replace(folder, path_name(path), &version->bytes, version->executable ? 0777 : 0666))
        die_errno("cannot write %s", path);
    /* The entry has the old file's size, for which git would call the new one modified. */
    autotext struct text output = {0};
    if (!work_tree_git_write(file->tree,
                             GIT_WORDS("update-index", "--cacheinfo",
                                       version->executable ? "100755" : "100644", staged,
                                       file->name),
                             &output))
        report_with_fix(error_of("git may still list %s as modified: %s", path,
                                 output.data ? string_trim(output.data) : "it failed"),
                        "`git add` it");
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
