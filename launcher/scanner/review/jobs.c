/* SPDX-License-Identifier: MIT */
#include "scanner/review/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_config.h"
#include "formats/git/git_refs.h"
#include "scanner/reply.h"
#include "scanner/review/contents.h"
#include "scanner/review/staged.h"
#include "scanner/review/start.h"
#include "scanner/review/walk.h"

enum {
    MAX_CONFIG_BYTES = 1 << 20,
    MAX_HEAD_BYTES = 4096,
};

static struct comparison comparison;

static int open_folder(const char *path)
{
    int fd = file_open_exact(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);

    if (fd < 0)
        die_errno("cannot open %s", path);
    return fd;
}

static void take_request(struct reader *request)
{
    if (!record_take(request, &review_request_record, &comparison.request))
        die("the scanner got a malformed request");
    for (struct review_layer layer; record_take(request, &layer_record, &layer);) {
        layer.host = open_folder(layer.root);
        layer.upper = open_folder(layer.upper_path);
        vec_push(&comparison.layers, layer);
    }
    for (struct mark mark; record_take(request, &mark_record, &mark);)
        vec_push(&comparison.marks, mark);
}

void review_job_start(struct reader *request, const struct fdpass_fds *fds)
{
    (void)fds;
    take_request(request);
    autotext struct text list = start_list(&comparison.layers);
    reply_add(&review_list_record, &(struct review_list){list});
}

/* False if the store has no such list. */
static bool load_list(const char *name, struct table *bases)
{
    autofree char *path = path_join(comparison.request.store, name);
    autotext struct text text = {0};

    if (!file_read_exact(AT_FDCWD, path, REVIEW_MAX_LIST_BYTES, &text)) {
        if (errno != ENOENT)
            die_errno("cannot read %s", path);
        return false;
    }
    if (!base_list_parse(&text, bases))
        die_with_fix(error_of("%s is damaged", path),
                     "delete it; the host's changes are then told by their times alone");
    return true;
}

static void seal(void)
{
    autofree char *earlier = path_join(comparison.request.store, REVIEW_EARLIER);
    autotext struct text base = {0};
    struct stat info;

    if (load_list(REVIEW_EARLIER, &comparison.earlier) && stat(earlier, &info) == 0)
        comparison.continued = info.st_mtim;
    comparison.sealing = &base;
    walk_layers(&comparison);
    comparison.sealing = NULL;
    base_list_end(&base);
    base_list_parse(&base, &comparison.bases);
    reply_add(&review_list_record, &(struct review_list){base});
}

/* A file that cannot be read counts as one that has a command. */
static bool has_command(int upper, const char *name)
{
    autoconfig struct git_config config = {0};
    autotext struct text contents = {0};

    if (!file_read_exact(upper, name, MAX_CONFIG_BYTES, &contents))
        return true;
    git_config_parse(contents.data, contents.length, &config);
    vec_each (setting, &config.settings)
        if (git_setting_runs(setting))
            return true;
    return false;
}

/* Fills in what `apply` must know about the box's version of one of git's files. */
static void describe_git_file(struct file_change *change)
{
    const struct review_layer *layer = &comparison.layers.items[change->layer];
    const char *relative = path_relative(change->path, layer->root);
    const char *name = path_name(change->path);
    autotext struct text head = {0};

    if (change->part == PART_INDEX && change->old_mode) {
        autofree char *parent = xstrndup(change->path, change->git);
        autoclose int folder = file_open_exact(layer->upper, path_relative(parent, layer->root),
                                               O_PATH | O_DIRECTORY, 0);

        change->stages = staged_digest(folder, -1, 1) != 0;
    }
    if (change->part != PART_SHOWN)
        return;
    if (string_equal(name, "config") || string_equal(name, "config.worktree"))
        change->has_command = has_command(layer->upper, relative);
    if (string_equal(change->path + change->git, "/HEAD") &&
        contents_read(layer->upper, relative, MAX_HEAD_BYTES, &head))
        change->tip = git_ref_object_id(text_string(&head));
}

void review_job_compare(struct reader *request, const struct fdpass_fds *fds)
{
    struct table withheld = {0};

    (void)fds;
    take_request(request);
    load_list(REVIEW_START, &comparison.start);
    if (!load_list(REVIEW_BASE, &comparison.bases))
        seal();
    walk_layers(&comparison);
    /* The rest was applied once, and the host may have changed it since. */
    bool applied = load_list(REVIEW_APPLIED, &withheld);
    vec_each (change, &comparison.changes) {
        if (applied && !table_get_string(&withheld, change->path))
            continue;
        if (change->new_mode)
            describe_git_file(change);
        reply_add(&file_change_record, change);
    }
    table_free(&withheld, free);
}

/* Returns whether the file is binary or too large, and then leaves `out` empty. */
static bool read_version(int root, const char *name, mode_t mode, struct text *out)
{
    char target[PATH_MAX];
    bool read = true;

    if (S_ISLNK(mode)) {
        autoclose int link = file_open_exact(root, name, O_PATH | O_NOFOLLOW, 0);
        ssize_t length = link < 0 ? -1 : readlinkat(link, "", target, sizeof(target));

        read = length > 0;
        text_add_bytes(out, target, read ? (size_t)length : 0);
    } else if (S_ISREG(mode)) {
        read = contents_read(root, name, REVIEW_MAX_TEXT_BYTES, out);
    }
    /* A box that still runs may have removed the file. */
    if (!read && errno != EFBIG && errno != ENOENT)
        die_errno("cannot read %s", name);
    bool binary = read ? strlen(text_string(out)) < out->length : errno == EFBIG;
    if (binary)
        text_free(out);
    return binary;
}

void review_job_read(struct reader *request, const struct fdpass_fds *fds)
{
    struct review_layer layer;
    struct file_change change;
    struct review_versions versions = {0};

    (void)fds;
    if (!record_take(request, &layer_record, &layer) ||
        !record_take(request, &file_change_record, &change))
        die("the scanner got a malformed request");
    const char *name = path_relative(change.path, layer.root);
    autoclose int host = change.old_mode ? open_folder(layer.root) : -1;
    autoclose int upper = open_folder(layer.upper_path);

    versions.before_is_binary = read_version(host, name, change.old_mode, &versions.before);
    versions.after_is_binary = read_version(upper, name, change.new_mode, &versions.after);
    versions.same_bytes =
        versions.before_is_binary && versions.after_is_binary && contents_equal(host, upper, name);
    reply_add(&review_versions_record, &versions);
    text_free(&versions.before);
    text_free(&versions.after);
}
