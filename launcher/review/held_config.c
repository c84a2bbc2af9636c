#include "review/held_config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/hash.h"
#include "base/loop.h"
#include "base/path.h"
#include "host/places.h"
#include "review/config/config_store.h"

enum {
    LOCK_TRIES = 100,
    LOCK_PAUSE_MS = 20,
};

/* A config with held changes, as they were when they were found. */
struct found {
    char *path;
    char *name;
    struct text lines;
};

static struct scan scanner;
static struct config_store store = {.scanner = &scanner};
static VEC(struct found) found;

/* Opens a pair and compares it, unless its copy is untouched; or dies. */
static void load(struct config_pair *pair, const char *path)
{
    struct error error;

    for (int tries = 1; !config_pair_open(pair, &store, path, &error); tries++) {
        if (tries == LOCK_TRIES)
            die_because(&error, "cannot read the held settings of %s", path);
        loop_turn_urgent(-1, 0, LOCK_PAUSE_MS);
    }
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
    autotext struct text lines = {0};

    config_describe(&lines, change);
    return (struct held_item){.path = xstrdup(path),
                              .setting = xstrdup(change->key),
                              .verb = change->before->count == 0  ? "added"
                                      : change->after->count == 0 ? "deleted"
                                                                  : "modified",
                              .conflict = change->fate == CONFIG_CONFLICTS,
                              .digest = hash_fnv1a(HASH_START, lines.data, lines.length)};
}

static void find_in(const char *workspace, const char *path, held_items *items)
{
    autopair struct config_pair pair = {0};
    autofree char *folder = path_parent(path);
    struct text lines = {0};

    /* The settings of a repository that is gone have nowhere to go. */
    if (!path_is_folder(folder))
        return;
    load(&pair, path);
    vec_each (change, &pair.changes)
        vec_push(items, item_for(path, change));
    describe(&lines, &pair);
    if (pair.changes.count > 0)
        vec_push(&found, (struct found){xstrdup(path), places_abbreviate(path, workspace), lines});
}

void held_config_find(const char *workspace, held_items *items)
{
    vec_each (config, &found) {
        free(config->path);
        free(config->name);
        text_free(&config->lines);
    }
    found.count = 0;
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
        for (const char *line = config->lines.data; *line; line = strchr(line, '\n') + 1)
            text_printf(&out, "# %.*s\n", (int)strcspn(line, "\n"), line);
    }
    stdout_write(&out);
}

static void settle(const struct found *config, bool apply, bool force)
{
    autopair struct config_pair pair = {0};
    autotext struct text lines = {0};
    struct error error;

    load(&pair, config->path);
    describe(&lines, &pair);
    if (!string_equal(text_string(&lines), config->lines.data))
        die_with_fix(error_of("the held settings of %s have just changed", config->name),
                     "look at them again with `agentjail diff --held`");
    vec_each (change, &pair.changes) {
        if (apply && !force && change->fate == CONFIG_CONFLICTS)
            die_with_fix(error_of("the host has changed %s in %s too", change->key, config->name),
                         "overwrite it with `agentjail apply --held --force`");
        change->fate = CONFIG_CARRIED;
    }
    if (!apply)
        pair.changes.count = 0;
    if (!config_pair_commit(&pair, &error) || !config_pair_note_held(&pair, &error))
        die_because(&error, "cannot %s the held settings of %s", apply ? "apply" : "discard",
                    config->name);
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
