/* SPDX-License-Identifier: MIT */
#include "scanner/review/start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/review/refs.h"
#include "scanner/review/staged.h"

enum {
    /* A start lists this many names, the shallowest first, and as many again in git folders. */
    MAX_NAMES = 50000,
    INDEX_BYTES_PER_NAME = 4096,
};

struct folder {
    char *path;
    size_t git; /* the length of the nearest git folder's path, or 0 */
};

struct listing {
    const struct review_layer *layer;
    VEC(struct folder) queue;
    size_t names;
    struct text text;
};

static void add_git(struct listing *listing, const char *path, int folder)
{
    autofree char *key = base_list_key(path, "index", "");
    uint64_t digest = staged_digest(folder, -1, REVIEW_FORMAT);
    struct stat info;

    base_list_add(&listing->text, key, (struct base){BASE_KNOWN, 0, digest});
    if (digest && fstatat(folder, "index", &info, AT_SYMLINK_NOFOLLOW) == 0)
        listing->names += (size_t)info.st_size / INDEX_BYTES_PER_NAME;
    listing->names += refs_record(&listing->text, path, folder);
}

/* These hold many names, and both sides rarely change them in one run. */
static bool is_bulk(struct folder folder)
{
    return string_equal(path_name(folder.path), "node_modules") ||
           (folder.git && string_equal(folder.path + folder.git, "/objects"));
}

static void add_folder(struct listing *listing, struct folder folder)
{
    const struct review_layer *layer = listing->layer;
    size_t most = folder.git || place_may_be_git(folder.path, 0) ? 2 * MAX_NAMES : MAX_NAMES;
    autodir DIR *entries =
        listing->names < most
            ? file_open_folder(layer->host, path_relative(folder.path, layer->root))
            : NULL;
    const struct dirent *entry;
    struct stat info;

    if (!entries || fstat(dirfd(entries), &info) < 0)
        return;
    if ((folder.git == strlen(folder.path) || place_may_be_git(folder.path, folder.git)) &&
        place_has_head(dirfd(entries))) {
        folder.git = strlen(folder.path);
        add_git(listing, folder.path, dirfd(entries));
    }
    bool whole = !is_bulk(folder);
    while (whole && (errno = 0, entry = file_next_entry(entries))) {
        autofree char *path = path_join(folder.path, entry->d_name);

        base_list_add(
            &listing->text, path,
            (struct base){BASE_KNOWN, entry->d_type == DT_DIR ? 0 : DTTOIF(entry->d_type), 0});
        if (entry->d_type == DT_DIR)
            vec_push(&listing->queue, (struct folder){take_memory(&path), folder.git});
        whole = ++listing->names < most;
    }
    char state = whole && errno == 0 ? BASE_LISTED : BASE_KNOWN;
    base_list_add(&listing->text, folder.path, (struct base){state, info.st_mode, info.st_ino});
}

struct text start_list(const review_layers *all)
{
    struct text text = {0};

    vec_each (layer, all) {
        struct listing listing = {.layer = layer, .text = text};
        size_t git = layer->is_git ? strlen(layer->root) : 0;

        vec_push(&listing.queue, (struct folder){xstrdup(layer->root), git});
        for (size_t i = 0; i < listing.queue.count; i++) {
            add_folder(&listing, listing.queue.items[i]);
            free(listing.queue.items[i].path);
        }
        free(listing.queue.items);
        text = listing.text;
    }
    base_list_end(&text);
    return text;
}
