/* SPDX-License-Identifier: MIT */
#include "review/held_config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/loop.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/git_private.h"
#include "review/config/config_store.h"

enum {
    MAX_NAMED = 20,
    LOCK_TRIES = 100,
    LOCK_PAUSE_MS = 20,
};

/* A config with held changes, as they were when they were found. */
struct found {
    char *path;
    char *name;
    char *tree;
    struct text patch;
};

static struct scan scanner;
static struct config_store store = {.scanner = &scanner};
static VEC(struct found) found;

/* Opens a pair and compares it, unless its copy is untouched; or dies. */
static void load(struct config_pair *pair, const char *path, const char *tree)
{
    struct error error;

    for (int tries = 1; !config_pair_open(pair, &store, path, &error); tries++) {
        if (tries == LOCK_TRIES)
            die_because(&error, "cannot read the held settings of %s", path);
        loop_turn_urgent(-1, 0, LOCK_PAUSE_MS);
    }
    pair->copy.tree = tree;
    if (config_pair_is_edited(pair) && !config_pair_compare(pair, &error))
        die_because(&error, "cannot read the held settings of %s", path);
}

static void describe(struct text *out, const struct config_pair *pair)
{
    vec_each (change, &pair->changes)
        config_describe(out, change);
}

static struct held_item item_for(const char *path, const struct config_change *change)
{
    autotext struct text patch = {0};

    config_describe(&patch, change);
    return (struct held_item){.path = xstrdup(path),
                              .setting = xstrdup(change->key),
                              .verb = change->before->count == 0  ? "added"
                                      : change->after->count == 0 ? "deleted"
                                                                  : "modified",
                              .conflict = change->fate == CONFIG_CONFLICTS,
                              .digest = hash_fnv1a(HASH_START, patch.data, patch.length)};
}

static void find_in(const char *workspace, const char *path, held_items *items)
{
    autopair struct config_pair pair = {0};
    autofree char *folder = path_parent(path);
    struct text patch = {0};

    /* The settings of a repository that is gone have nowhere to go. */
    if (!path_is_folder(folder))
        return;
    load(&pair, path, NULL);
    vec_each (change, &pair.changes)
        vec_push(items, item_for(path, change));
    describe(&patch, &pair);
    if (pair.changes.count > 0)
        vec_push(&found, (struct found){xstrdup(path), places_abbreviate(path, workspace),
                                        git_private_tree(path, workspace), patch});
}

void held_config_find(const char *workspace, held_items *items)
{
    vec_each (config, &found) {
        free(config->path);
        free(config->name);
        free(config->tree);
        text_free(&config->patch);
    }
    found.count = 0;
    autofree char *wanted = git_private_store(workspace);
    if (store.locks > 0 && !string_equal(store.path, wanted)) {
        release_fd(&store.folder);
        release_fd(&store.copies);
        release_fd(&store.locks);
        release_memory(&store.path);
    }
    if (store.locks <= 0 && !config_store_open(&store, workspace, false)) {
        if (errno != ENOENT && errno != ENOTDIR)
            die_errno("cannot open %s", store.path);
        release_memory(&store.path);
        return;
    }
    strings paths = config_store_list(&store);
    vec_each (path, &paths)
        find_in(workspace, *path, items);
    strings_free(&paths);
    scan_close(&scanner);
}

void held_config_print(const strings *paths)
{
    autotext struct text out = {0};

    vec_each (config, &found) {
        if (!held_item_is_selected(paths, config->path))
            continue;
        text_add(&out, "# settings in ");
        text_add_escaped(&out, config->name);
        text_add(&out, "\n");
        for (const char *line = config->patch.data; *line; line = strchr(line, '\n') + 1)
            text_printf(&out, "# %.*s\n", (int)strcspn(line, "\n"), line);
    }
    stdout_write(&out);
}

/* The setting was in the diff, but the files that it turns on may not have been. */
static void report_lead(const struct config_entry *entry, const char *tree)
{
    const char *path = entry->leads_to;
    strings rows = {0};

    if (!path || *path != '/' || !path_exists(path) || host_trusts(path, HOST_TRUSTED, NULL))
        return;
    autofree char *real = path_canonical(path);
    autofree char *name = places_abbreviate(real, tree);
    autodir DIR *listing = host_list(real, HOST_ANY);
    for (const struct dirent *file;
         listing && rows.count <= MAX_NAMED && (file = file_next_entry(listing));)
        vec_push(&rows,
                 rows.count < MAX_NAMED ? string_escaped(file->d_name) : xstrdup("and more"));
    report_rows(error_of("check %s: %s now leads git there, and a box could have written it", name,
                         entry->key),
                &rows);
    strings_free(&rows);
}

static void settle(const struct found *config, bool apply, bool force)
{
    autopair struct config_pair pair = {0};
    autotext struct text patch = {0};
    struct error error;

    load(&pair, config->path, config->tree);
    describe(&patch, &pair);
    if (!string_equal(text_string(&patch), config->patch.data))
        die_with_fix(error_of("the held settings of %s have just changed", config->name),
                     "look at them again with `agentjail diff --held`");
    vec_each (change, &pair.changes)
        if (force || change->fate != CONFIG_CONFLICTS)
            change->fate = CONFIG_CARRIED;
    if (!apply)
        pair.changes.count = 0;
    if (!config_pair_commit(&pair, &error) || !config_pair_note_held(&pair, &error))
        die_because(&error, "cannot %s the held settings of %s", apply ? "apply" : "discard",
                    config->name);
    vec_each (change, &pair.changes)
        if (change->fate == CONFIG_CARRIED)
            vec_each (entry, change->after)
                report_lead(*entry, config->tree);
}

static void settle_all(const strings *paths, bool apply, bool force)
{
    vec_each (config, &found)
        if (held_item_is_selected(paths, config->path))
            settle(config, apply, force);
    scan_close(&scanner);
}

void held_config_apply(const strings *paths, bool force)
{
    settle_all(paths, true, force);
}

void held_config_discard(const strings *paths)
{
    settle_all(paths, false, false);
}
