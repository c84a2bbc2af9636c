/*
 * Configuration is mounted on a place in the private home, not on the real file. So when the host
 * saves that file by rename, the mount stays, and the box goes on reading the old contents.
 */
#include "plan/home.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "supervisor/home/home_store.h"
#include "policy/agent.h"
#include "policy/options.h"

enum {
    MAX_MIXED = 64 << 20,
    MAX_SETTINGS = 1 << 20,
    MAX_ENTRIES = 512, /* looked at in one configuration folder */
};

static bool is_json(const char *path)
{
    return string_ends_with(path, ".json") || string_ends_with(path, ".jsonc");
}

/* Whether `place` is the private home's, and not the host's by way of the workspace or --rw. */
static bool is_private(const struct plan *plan, const char *place)
{
    const struct mount *covering = plan_covering(plan, place);

    return covering && covering->purpose == FOR_HOME;
}

/* Whether a file is hidden by any of its names: its `place` in the box, or one of the host's. */
static bool is_hidden(const struct plan *plan, const char *place, const char *real)
{
    autofree char *file = plan->hidden.count ? path_canonical(real) : NULL;

    vec_each (hidden, &plan->hidden)
        if (path_within(file, hidden->path) || path_within(real, hidden->line->path))
            return true;
    return exposure_is_listed(plan, place, PATH_HIDE);
}

/* How a policy's path enters the home. --unprotect turns configuration into the box's own copy. */
static enum path_kind treatment(const struct plan *plan, const struct policy_path *item)
{
    bool lifted = item->kind == PATH_CONFIG && !item->folder &&
                  exposure_is_listed(plan, item->path, PATH_UNPROTECT);

    return lifted ? PATH_COPY : item->kind;
}

static void add_stub(struct plan *plan, const char *place, const struct policy_path *item)
{
    struct mount *mount = plan_add(plan, item->folder ? MOUNT_EMPTY : MOUNT_TEXT, FOR_CONFIG, place,
                                   NULL, item->origin);

    if (!item->folder)
        text_add(&mount->contents, is_json(place) ? "{}\n" : "");
}

/*
 * Whether the policy names a stand-in that belongs in `item`'s folder, which is really at `real`.
 */
static bool lacks_entry(const struct plan *plan, const struct policy_path *item, const char *real)
{
    vec_each (other, &plan->policy->paths) {
        if (other == item || other->kind != PATH_CONFIG || !path_within(other->path, item->path))
            continue;
        autofree char *path = path_join(real, path_relative(other->path, item->path));
        if (!path_exists(path))
            return true;
    }
    return false;
}

static void add_config(struct plan *plan, const char *place, const char *real,
                       const struct policy_path *item);

static void add_entries(struct plan *plan, const char *folder, const char *real,
                        const struct policy_path *item, const char *pattern)
{
    autodir DIR *listing = host_list(real, HOST_CONTAINED);
    unsigned count = 0;

    for (struct dirent *entry;
         listing && count++ < MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *child = path_join(folder, entry->d_name);
        autofree char *real_child = path_join(real, entry->d_name);
        struct policy_path inner = {.path = child, .origin = item->origin};

        if (!pattern || fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            add_config(plan, child, real_child, &inner);
    }
}

static void add_config(struct plan *plan, const char *place, const char *real,
                       const struct policy_path *item)
{
    const struct mount *covering = plan_covering(plan, place);
    bool in_home = path_within(place, plan->home);
    bool in_stub = covering && covering->purpose == FOR_CONFIG && covering->kind == MOUNT_EMPTY &&
                   !string_equal(covering->target, place);

    if (in_home && !is_private(plan, place) && !in_stub)
        return;

    autowalk struct path_walk walk = path_walk(real);
    bool usable = !walk.missing && !host_planted_link(&walk) && !is_hidden(plan, place, real) &&
                  (S_ISREG(walk.info.st_mode) || S_ISDIR(walk.info.st_mode)) &&
                  !path_within(plan->home, walk.path);

    if (!walk.missing && host_planted_link(&walk))
        host_report_skipped(real, HOST_TRUSTED);
    if (!in_home) {
        if (usable)
            plan_show(plan, place, MOUNT_READ, FOR_CONFIG, item->origin);
    } else if (!usable) {
        add_stub(plan, place, item);
    } else if (item->folder && S_ISDIR(walk.info.st_mode) && lacks_entry(plan, item, walk.path)) {
        /* Nothing may be made in the real folder, so the box gets one that is put together. */
        add_stub(plan, place, item);
        add_entries(plan, place, walk.path, item, NULL);
    } else {
        plan_add(plan, MOUNT_READ, FOR_CONFIG, place, walk.path, item->origin);
    }
}

/*
 * Shows what the links in a configuration folder lead to. Those at its top are the user's doing. A
 * level down lies what others wrote, so only the links of a dotfile manager count: each leads to a
 * file of its own name.
 */
static void follow_links(struct plan *plan, const struct mount *folder, bool top, unsigned *budget)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder->source);

    for (struct dirent *entry; listing && *budget > 0 && (entry = file_next_entry(listing));) {
        const char *name = entry->d_name;

        --*budget;
        if (entry->d_type == DT_DIR && top) {
            autofree char *source = path_join(folder->source, name);
            autofree char *target = path_join(folder->target, name);
            struct mount inner = {.source = source, .target = target, .origin = folder->origin};
            follow_links(plan, &inner, false, budget);
        } else if (entry->d_type == DT_LNK) {
            autofree char *path = exposure_link_place(plan, dirfd(listing), folder->source, name);
            autofree char *place = exposure_link_place(plan, dirfd(listing), folder->target, name);
            if (path && place &&
                (top || (string_equal(path_name(path), name) && !path_is_folder(path))))
                exposure_show(plan, path, place, FOR_CONFIG, folder->origin);
        }
    }
}

static void add_path(struct plan *plan, const struct policy_path *item)
{
    autofree char *place = exposure_place(plan, "/", item->path);
    autofree char *real = policy_real_path(plan->policy, item->path);
    enum path_kind kind = treatment(plan, item);

    if (string_equal(place, plan->home) || (kind != PATH_CONFIG && !path_within(place, plan->home)))
        die_with_fix(error_of("%s: %s is not inside the home", item->origin, item->path),
                     "use --ro or --rw for it");
    if (kind == PATH_CONFIG && strchr(path_name(place), '*')) {
        autofree char *folder = path_parent(place);
        autofree char *real_folder = path_parent(real);

        add_entries(plan, folder, real_folder, item, path_name(place));
    } else if (kind == PATH_CONFIG ||
               (plan->policy->home == HOME_KEEP && is_hidden(plan, place, real))) {
        /* A kept home may hold a copy from before a file was hidden, so that is covered too. */
        add_config(plan, place, real, item);
    }
}

void home_plan(struct plan *plan)
{
    bool keep = plan->policy->home == HOME_KEEP;
    autofree char *kept = keep ? home_store_path(plan->policy) : NULL;
    size_t first = plan->mounts.count;

    plan_add(plan, keep ? MOUNT_WRITE : MOUNT_PRIVATE, FOR_HOME, plan->home, kept, NULL);
    vec_each (item, &plan->policy->paths)
        if (item->kind == PATH_CONFIG || item->kind == PATH_COPY || item->kind == PATH_LOGIN)
            add_path(plan, item);
    for (size_t i = first, end = plan->mounts.count; i < end; i++) {
        struct mount mount = plan->mounts.items[i];
        unsigned budget = MAX_ENTRIES;

        if (mount.kind == MOUNT_READ && host_trusts(mount.source, HOST_TRUSTED, NULL))
            follow_links(plan, &mount, true, &budget);
    }
}

void home_prepare(const struct plan *plan)
{
    if (plan->policy->home == HOME_KEEP)
        home_store_claim(plan->policy);
}

home_copies home_list_copies(const struct plan *plan, enum path_kind kind)
{
    home_copies copies = {0};

    vec_each (item, &plan->policy->paths) {
        if (treatment(plan, item) != kind)
            continue;
        autofree char *place = exposure_place(plan, "/", item->path);
        autofree char *parent = path_parent(place);
        autofree char *real = policy_real_path(plan->policy, item->path);
        autowalk struct path_walk walk = path_walk(real);

        if (is_private(plan, place) && !host_planted_link(&walk) && !is_hidden(plan, place, real))
            vec_push(&copies, (struct home_copy){take_memory(&walk.path),
                                                 xstrdup(path_relative(place, plan->home)),
                                                 xstrdup(path_relative(parent, plan->home))});
    }
    return copies;
}

void home_free_copies(home_copies *copies)
{
    vec_each (copy, copies) {
        free(copy->real);
        free(copy->file);
        free(copy->folder);
    }
    release_memory(&copies->items);
    copies->count = 0;
}

static bool has_copy(int home, const struct home_copy *copy)
{
    struct stat info;

    identity_as_box(true);
    autoclose int fd = file_open_exact(home, copy->file, O_PATH, 0);
    identity_as_box(false);
    return fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0400) &&
           info.st_size > 0;
}

/* Whether JSON stops before its brackets are closed. With comments in it, that cannot be told. */
static bool is_cut_short(const char *json)
{
    bool quoted = false;
    long depth = 0;

    for (; *json; json++) {
        if (quoted && *json == '\\' && json[1])
            json++;
        else if (*json == '"')
            quoted = !quoted;
        else if (!quoted && *json == '/')
            return false;
        else if (!quoted)
            depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
    }
    return depth > 0;
}

static void copy_in(const struct plan *plan, int home, const struct home_copy *copy)
{
    autotext struct text contents = {0};
    struct stat info;

    /* An empty file is one that is being saved, and agents refuse to start on empty JSON. */
    if (lstat(copy->real, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return;
    uint64_t version[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                          (uint64_t)info.st_mtim.tv_nsec};
    uint64_t stamp = home_store_digest(version, sizeof(version));
    if (stamp == home_store_stamp(plan->policy, copy->file) && has_copy(home, copy))
        return;
    if (!file_read_exact(AT_FDCWD, copy->real, MAX_MIXED, &contents)) {
        report_errno("the box goes without ~/%s", copy->file);
        return;
    }
    if (is_json(copy->file) && is_cut_short(contents.data))
        return;
    identity_as_box(true);
    autoclose int folder = home_store_make_folder(home, copy->folder);
    if (folder < 0 ||
        !home_store_replace(folder, path_name(copy->file), &contents, 0600 | (info.st_mode & 0100)))
        die_errno("cannot copy ~/%s into the box", copy->file);
    identity_as_box(false);
    home_store_set_stamp(plan->policy, copy->file, stamp);
}

/* Gives `object` the fields of `defaults` that it lacks, and says whether there were any. */
static bool add_missing(json_t *object, json_t *defaults)
{
    const char *name;
    json_t *value;
    bool added = false;

    json_object_foreach(defaults, name, value)
    {
        json_t *own = json_object_get(object, name);
        added |= own ? add_missing(own, value) : json_object_set(object, name, value) == 0;
    }
    return added;
}

/* A file that is no plain JSON stays as it is: a default only spares the agent a refusal. */
static void fill_default(const struct plan *plan, int home, const struct line *line)
{
    autofree char *path = NULL;
    json_auto_t *defaults = agent_read_default(line, &path);
    autofree char *place = exposure_place(plan, "/", path);
    autofree char *parent = path_parent(place);
    autotext struct text contents = {0};

    if (!is_private(plan, place) || !path_within(parent, plan->home))
        return;
    autoclose int folder = home_store_make_folder(home, path_relative(parent, plan->home));
    bool found = file_read_exact(folder, path_name(place), MAX_SETTINGS, &contents);
    if (!found && errno != ENOENT)
        return;
    json_auto_t *object =
        found ? json_loadb(text_string(&contents), contents.length, 0, NULL) : json_object();
    autofree char *dump = add_missing(object, defaults) ? json_dumps(object, JSON_INDENT(2)) : NULL;
    if (dump) {
        text_clear(&contents);
        text_printf(&contents, "%s\n", dump);
        home_store_replace(folder, path_name(place), &contents, 0600);
    }
}

void home_fill(const struct plan *plan, int home)
{
    home_copies copies = home_list_copies(plan, PATH_COPY);

    vec_each (copy, &copies)
        copy_in(plan, home, copy);
    home_free_copies(&copies);

    identity_as_box(true);
    vec_each (line, &plan->policy->lines)
        if (line->option->apply == agent_json_default)
            fill_default(plan, home, line);
    identity_as_box(false);
}
