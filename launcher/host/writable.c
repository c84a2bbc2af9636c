/* SPDX-License-Identifier: MIT */
/*
 * Each place that a box was given to write has a file in the state folder, named for its
 * path. A question costs one lookup for each folder on the path, however many runs there were, and
 * the user clears a place by deleting its file.
 *
 * The file lists the git configs that every run in that place has protected, each with a final NUL.
 * The first run writes the list, and later ones can only shorten it.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "host/host.h"

enum {
    MAX_RECORD_BYTES = 16 << 20,
};

static char *records;
static char *state; /* canonical */
static strings writable;
static struct table is_writable;
static struct table unrecorded;
static struct text protected_configs;
static struct table is_protected_config;
static bool exposes_config;

void host_set_state(const char *folder)
{
    free(state);
    free(records);
    state = path_canonical(folder);
    records = path_join(folder, "writable");
}

void host_add_writable(const char *path)
{
    /* No box is given the root: the plan refuses it. */
    if (!string_equal(path, "/") && !table_get_string(&is_writable, path)) {
        vec_push(&writable, xstrdup(path));
        table_put_string(&is_writable, path, &is_writable);
    }
}

const strings *host_writable_places(void)
{
    return &writable;
}

static char *record_of(const char *place)
{
    autofree char *key = path_as_key(place);

    return xasprintf("%s/%s", records, key);
}

/* A kept home is known by where it lies, so it needs no record. */
static bool is_kept_home(const char *place)
{
    autofree char *parent = path_parent(place);

    return state && path_within(parent, state) && string_ends_with(parent, "/homes");
}

/* A start asks about the same few folders many times, so a "no" stands for up to a second. */
static bool is_recorded(const char *place)
{
    static time_t second;

    if (second != time(NULL)) {
        second = time(NULL);
        table_free(&unrecorded, NULL);
    }
    if (!records || table_get_string(&unrecorded, place))
        return false;
    autofree char *record = record_of(place);
    if (access(record, F_OK) == 0)
        return true;
    table_put_string(&unrecorded, place, &unrecorded);
    return false;
}

void host_add_git_config(const char *path, bool is_protected)
{
    exposes_config |= !is_protected;
    if (is_protected && !table_get_string(&is_protected_config, path)) {
        table_put_string(&is_protected_config, path, &is_protected_config);
        text_add_bytes(&protected_configs, path, strlen(path) + 1);
    }
}

/* A record that cannot be read lists nothing. */
static void read_record(const char *record, struct text *configs)
{
    if (!host_read(record, HOST_CONTAINED, MAX_RECORD_BYTES, configs))
        text_clear(configs);
}

/* Fills `configs` with what the record is to list. False if it needs no change. */
static bool revise(const char *place, const char *record, struct text *configs)
{
    autotext struct text old = {0};
    struct stat info;

    if (stat(record, &info) < 0) {
        text_add_bytes(configs, text_string(&protected_configs), protected_configs.length);
        return path_exists(place);
    }
    /* The usual run has the same repositories as the first, and is spared the reading. */
    if (info.st_size == 0 || (!exposes_config && (size_t)info.st_size == protected_configs.length))
        return false;
    read_record(record, &old);
    for (size_t at = 0; at < old.length; at += strlen(old.data + at) + 1)
        if (table_get_string(&is_protected_config, old.data + at) ||
            !host_box_writes(old.data + at))
            text_add_bytes(configs, old.data + at, strlen(old.data + at) + 1);
    return configs->length != (size_t)info.st_size;
}

void host_record_writable(void)
{
    vec_each (place, &writable) {
        autofree char *record = records && !is_kept_home(*place) ? record_of(*place) : NULL;
        autotext struct text configs = {0};
        struct error cause;

        if (!record || !revise(*place, record, &configs))
            continue;
        table_free(&unrecorded, NULL);
        autofree char *parent = path_parent(record);
        autoclose int folder = host_make_folder(parent);

        /* A full disk may still take an empty file, which vouches for no config. */
        if (folder >= 0 && (file_replace(folder, path_name(record), &configs, 0600) ||
                            file_replace(folder, path_name(record), &(struct text){0}, 0600)))
            continue;
        error_set_with_fix(&cause, error_of("cannot write in %s: %s", parent, strerror(errno)),
                           "set XDG_STATE_HOME to a folder that you can write");
        host_trusts(parent, HOST_CONTAINED, &cause);
        report_because(&cause, "later runs will not know that a box could write %s", *place);
        return;
    }
}

bool host_box_writes(const char *path)
{
    autofree char *place = xstrdup(path);

    for (char *end = strchr(place, '\0'); end; end = strrchr(place, '/')) {
        *end = '\0';
        if (table_get_string(&is_writable, place))
            return true;
    }
    return false;
}

/* The innermost writable place of any run that holds a canonical path, or NULL. */
static char *place_of(const char *path)
{
    autofree char *place = xstrdup(path);

    for (; *place; *strrchr(place, '/') = '\0')
        if (table_get_string(&is_writable, place) || is_kept_home(place) || is_recorded(place))
            return take_memory(&place);
    return NULL;
}

/* A name belongs to its folder: a box cannot replace the top of a place, only what is in it. */
static char *place_of_name(const char *path)
{
    autofree char *parent = path_parent(path);

    return place_of(parent);
}

const char *host_planted_link(const struct path_walk *walk)
{
    vec_each (step, &walk->steps) {
        autofree char *place = step->target ? place_of_name(step->path) : NULL;
        if (place)
            return step->path;
    }
    return NULL;
}

static bool distrust(const char *path, const char *place, bool is_link, struct error *error)
{
    if (!error)
        return false;
    autofree char *name = string_escaped(path);
    autotext struct text fix = {0};

    if (is_link)
        text_add(&fix, "if you mean what it leads to, name that instead");
    else
        text_printf(&fix, "use a copy outside %s", place);
    if (!host_box_writes(place) && is_recorded(place)) {
        autofree char *record = record_of(place);
        text_printf(&fix, "; or check what earlier boxes left in %s, then: rm ", place);
        text_add_shell(&fix, record);
    }
    return error_set_with_fix(
        error, error_of("a box could have %s %s", is_link ? "made the link" : "written", name),
        "%s", fix.data);
}

/* Whether a box that could write `place` could reach `path` anyway. */
static bool is_contained(const char *path, const char *place)
{
    return path_within(path, place) || (host_box_writes(place) && host_box_writes(path));
}

bool host_trusts_walk(const struct path_walk *walk, enum host_trust trust, struct error *error)
{
    if (trust == HOST_ANY)
        return true;
    if (walk->error == ETIMEDOUT)
        return error && error_set(error, "%s does not answer", walk->missing);
    vec_each (step, &walk->steps) {
        /* A folder matters only if the walk leaves it again, by "..": it may become a link. */
        bool matters =
            step->target || (trust == HOST_TRUSTED && !path_within(walk->path, step->path));
        autofree char *place = matters ? place_of_name(step->path) : NULL;

        if (!place)
            continue;
        bool contained = is_contained(walk->path, place);
        if (trust == HOST_TRUSTED || !contained)
            return distrust(step->path, place, step->target && !contained, error);
    }
    if (trust == HOST_CONTAINED)
        return true;
    autofree char *place = place_of(walk->path);
    autofree char *gap = !place && walk->missing ? place_of_name(walk->missing) : NULL;
    if (gap)
        return distrust(walk->missing, gap, false, error);
    return !place || distrust(walk->path, place, false, error);
}

bool host_trusts_reference(const char *file, const char *path, struct error *error)
{
    autofree char *real = path_canonical(file);
    autofree char *named = path_canonical(path);
    autofree char *place = place_of(real);

    return !place || is_contained(named, place) || distrust(real, place, false, error);
}

static bool record_lists(const char *record, const char *config)
{
    autotext struct text configs = {0};

    read_record(record, &configs);
    for (size_t at = 0; at < configs.length; at += strlen(configs.data + at) + 1)
        if (string_equal(configs.data + at, config))
            return true;
    return false;
}

bool host_trusts_git_config(const char *config, const char *place, struct error *error)
{
    autofree char *above = xstrdup(place);

    for (; *above; *strrchr(above, '/') = '\0') {
        autofree char *record = is_recorded(above) ? record_of(above) : NULL;

        if (is_kept_home(above))
            return distrust(config, above, false, error);
        if (!record || record_lists(record, config))
            continue;
        autofree char *name = string_escaped(config);
        autotext struct text quoted = {0};

        text_add_shell(&quoted, record);
        return error_set_with_fix(error,
                                  error_of("a box could have %s %s",
                                           path_within(config, above) ? "written" : "led git to",
                                           name),
                                  "read that file, then: rm %s", quoted.data);
    }
    return true;
}

bool host_trusts(const char *path, enum host_trust trust, struct error *error)
{
    autofree char *absolute = path_absolute(path);
    autowalk struct path_walk walk = path_walk(absolute);

    return host_trusts_walk(&walk, trust, error);
}

void host_report_skipped(const char *path, enum host_trust trust)
{
    static strings reported;
    int cause = errno;
    struct error error;

    if (!strings_contain(&reported, path) && path_exists(path) &&
        !host_trusts(path, trust, &error)) {
        autofree char *name = string_escaped(path);
        vec_push(&reported, xstrdup(path));
        report_because(&error, "%s is not used", name);
    }
    errno = cause;
}
