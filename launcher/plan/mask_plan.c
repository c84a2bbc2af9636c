/* SPDX-License-Identifier: MIT */
#include "plan/mask_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "plan/file_search.h"
#include "plan/home.h"
#include "plan/survey.h"
#include "policy/difference.h"
#include "policy/login_spec.h"
#include "policy/placeholders.h"

/*
 * The workspace's files that earlier runs masked: for each, a letter for its kind, its path and a
 * NUL. They stay masked, since a box can make git track a file, or forget its folder.
 */
#define LEDGER "masked"
#define ORIGIN "tokens"
#define EDITORS "/run/masked"

enum {
    MAX_FILES = 1000,
    MAX_LEDGER_BYTES = 4 << 20,
    LEDGER_DOTENV = 'e',
    LEDGER_SETTINGS = 's',
};

static struct {
    masked_files files;
    hide_lines hidden;
    strings seen;
    struct text old_ledger;
    struct text ledger;
    bool active;
} masks;

const masked_files *mask_plan_files(void)
{
    return &masks.files;
}

const hide_lines *mask_plan_hidden(void)
{
    return &masks.hidden;
}

const struct text *mask_plan_copy_of(const char *real)
{
    vec_each (file, &masks.files)
        if (!file->copy && string_equal(file->path, real))
            return &file->contents;
    return NULL;
}

static void hide(const char *path, const char *origin)
{
    vec_push(&masks.hidden, (struct policy_path){.kind = PATH_HIDE,
                                                 .path = xstrdup(path),
                                                 .origin = origin,
                                                 .layer = LAYER_SYSTEM});
}

/* False if its name does not say that the file holds settings. */
static bool kind_of(const char *path, enum token_file *file)
{
    *file = TOKEN_FILE_SETTINGS;
    if (home_is_json(path) || string_ends_with(path, ".toml"))
        return true;
    *file = TOKEN_FILE_VARIABLES;
    return string_ends_with(path, ".env") || string_after(path_name(path), ".env.") ||
           string_ends_with(path, ".yml") || string_ends_with(path, ".yaml");
}

enum outcome {
    HAS_NO_TOKEN,
    IS_MASKED,
    IS_UNCHECKED, /* so it must stay out of the box */
};

static enum outcome examine(const struct plan *plan, const char *path, enum token_file file,
                            struct text *masked)
{
    struct mask_job job = {plan->policy, survey_scanner(), path, file, NULL};
    size_t limit = file == TOKEN_FILE_DOTENV ? MASK_MAX_DOTENV_BYTES : TOKEN_MAX_FILE_BYTES;
    autotext struct text bytes = {0};
    struct error error = {0};
    bool changed = false;

    if (!file_read_exact(AT_FDCWD, path, limit, &bytes)) {
        /* The box could open a file of its own that is closed now. */
        if (errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EINVAL ||
            errno == ELOOP || (errno == EACCES && !host_box_writes(path)))
            return HAS_NO_TOKEN;
        error_set(&error, "%s", strerror(errno));
    } else if (bytes.length == 0 || mask_text(&job, &bytes, masked, &changed, &error)) {
        if (!changed)
            text_free(masked);
        return changed ? IS_MASKED : HAS_NO_TOKEN;
    }
    autofree char *name = places_abbreviate(path, plan->policy->workspace);
    difference_add(
        DIFFERENCE_WARNS, path,
        error_of("the box goes without %s, whose tokens cannot be masked: %s", name, error.what),
        "%s%s", *error.fix ? error.fix : "make it a readable file of a usual size",
        file == TOKEN_FILE_DOTENV ? ", or use --dotenv show" : "");
    text_free(masked);
    return IS_UNCHECKED;
}

static void mask_home(struct plan *plan)
{
    home_copies copies = home_list_copies(plan, PATH_COPY);
    enum token_file file;

    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_READ && mount->purpose == FOR_CONFIG &&
            (kind_of(mount->target, &file) || kind_of(mount->source, &file)) &&
            examine(plan, mount->source, file, &mount->contents) != HAS_NO_TOKEN) {
            mount->kind = MOUNT_TEXT;
            release_memory(&mount->source);
        }
    }
    vec_each (copy, &copies) {
        struct text contents = {0};

        if (kind_of(copy->file, &file) &&
            examine(plan, copy->real, file, &contents) != HAS_NO_TOKEN)
            vec_push(&masks.files,
                     (struct masked_file){xstrdup(copy->real), file, .contents = contents});
    }
    home_free_copies(&copies);
}

/* The mount through which the box sees the host's file, or NULL. */
static const struct mount *view_of(const struct plan *plan, const char *path)
{
    vec_each (hidden, &plan->hidden)
        if (path_within(path, hidden->path))
            return NULL;
    vec_each (mount, &plan->mounts)
        if ((mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
            mount->purpose != FOR_HOME && path_within(path, mount->source))
            return mount;
    return NULL;
}

/* To cover such a login would not do: a box can have it refreshed, which replaces the file. */
static void warn_of_real_logins(const struct plan *plan)
{
    vec_each (item, &plan->policy->paths) {
        if (item->kind != PATH_LOGIN)
            continue;
        autofree char *named = policy_real_path(plan->policy, item->path);
        autofree char *real = path_canonical(named);
        const struct mount *view = view_of(plan, real);

        if (!view || !path_exists(real) || !login_spec_find(plan->policy, real))
            continue;
        autofree char *name = places_abbreviate(real, NULL);
        autofree char *folder = places_abbreviate(view->source, NULL);
        difference_add(
            DIFFERENCE_WARNS, real,
            error_of("the box can read the real login %s, because it sees %s", name, folder),
            view->purpose == FOR_WORKSPACE ? "keep the agent's folder outside the workspace"
                                           : "show the box only the parts that it needs");
    }
}

static void note_in_ledger(const char *path, bool is_dotenv)
{
    text_printf(&masks.ledger, "%c%s", is_dotenv ? LEDGER_DOTENV : LEDGER_SETTINGS, path);
    text_add_bytes(&masks.ledger, "", 1);
}

static void mask_in_place(struct plan *plan, const char *path, bool is_dotenv)
{
    enum dotenv_mode mode = is_dotenv ? token_shape_dotenv(plan->policy) : DOTENV_MASK;
    enum token_file file = TOKEN_FILE_DOTENV;
    struct text contents = {0};

    if (strings_contain(&masks.seen, path))
        return;
    if (masks.seen.count == MAX_FILES)
        die_with_fix(error_of("the workspace has more than %d .env files", MAX_FILES),
                     "remove some, or use --dotenv show");
    vec_push(&masks.seen, xstrdup(path));
    if (!is_dotenv)
        kind_of(path, &file);
    bool is_left = mode == DOTENV_SHOW || !view_of(plan, path);
    enum outcome outcome =
        is_left || mode == DOTENV_HIDE ? IS_UNCHECKED : examine(plan, path, file, &contents);
    if (outcome == IS_UNCHECKED && !is_left)
        hide(path, mode == DOTENV_HIDE ? "dotenv" : ORIGIN);
    if (outcome == IS_MASKED)
        vec_push(&masks.files,
                 (struct masked_file){
                     xstrdup(path), file, contents,
                     xasprintf(PLAN_RUN_DIR "/" MASK_FOLDER "/%zu", masks.files.count), false});
    if (outcome != HAS_NO_TOKEN && path_within(path, plan->policy->workspace))
        note_in_ledger(path, is_dotenv);
}

static char *ledger_path(const struct plan *plan)
{
    autofree char *state = places_workspace_state(plan->policy->workspace);

    return path_join(state, LEDGER);
}

static void mask_as_before(struct plan *plan)
{
    autofree char *ledger = ledger_path(plan);
    const struct text *old = &masks.old_ledger;
    struct stat info;

    if (!host_read(ledger, HOST_CONTAINED, MAX_LEDGER_BYTES, &masks.old_ledger))
        return;
    for (const char *at = old->data; at < old->data + old->length; at += strlen(at) + 1)
        if (*at && at[1] == '/' &&
            (lstat(at + 1, &info) == 0 ? S_ISREG(info.st_mode) : errno == EACCES))
            mask_in_place(plan, at + 1, *at == LEDGER_DOTENV);
}

static void mask_elsewhere(struct plan *plan, const char *pattern)
{
    __attribute__((cleanup(strings_free))) strings found = {0};
    autofree char *real = policy_real_path(plan->policy, pattern);
    autofree char *fixed = xstrndup(real, strcspn(real, "*?"));
    autofree char *folder = path_canonical(fixed);

    if (view_of(plan, folder))
        values_find_matches(real, &found);
    vec_each (match, &found) {
        autofree char *path = path_canonical(*match);
        mask_in_place(plan, path, false);
    }
}

static void mask_named(struct plan *plan)
{
    __attribute__((cleanup(strings_free))) strings patterns = {0};
    const struct policy *policy = plan->policy;
    struct error unset;

    vec_each (line, &policy->lines) {
        autofree char *path = string_equal(line->option->name, "token-file")
                                  ? values_expand(policy, line, line->value, &unset)
                                  : NULL;
        if (path && path_within(path, policy->workspace) && !strpbrk(line->value, "*?"))
            vec_push(&patterns, take_memory(&path));
        else if (path)
            mask_elsewhere(plan, path);
    }
    /* These come first, so that a link under another name cannot change how a file is read. */
    mask_as_before(plan);
    size_t settings = patterns.count;
    if (token_shape_dotenv(policy) != DOTENV_SHOW)
        vec_each (line, &policy->lines)
            if (string_equal(line->option->name, "dotenv-name"))
                values_split_words(line->value, &patterns);
    found_files found = file_search_untracked(plan, &patterns);
    vec_each (file, &found) {
        mask_in_place(plan, file->path, file->pattern >= settings);
        free(file->path);
    }
    free(found.items);
}

void mask_plan(struct plan *plan)
{
    file_search_globs(plan, hide);
    masks.active = plan->policy->profile || token_shape_dotenv(plan->policy) != DOTENV_SHOW;
    if (!masks.active)
        return;
    warn_of_real_logins(plan);
    mask_home(plan);
    mask_named(plan);
}

void mask_plan_hide_new(struct plan *plan)
{
    size_t known = masks.files.count;

    if (masks.active)
        mask_named(plan);
    while (masks.files.count > known)
        hide(masks.files.items[--masks.files.count].path, ORIGIN);
}

/* Nothing can be renamed onto a mount point, so these two programs are taught to write into it. */
static void add_editors(struct plan *plan)
{
    static const char *const programs[] = {EDITORS "/mv", EDITORS "/sed"};
    autofree char *script = path_join(install_helpers(), "agentjail-edit");
    autofree char *search = xasprintf(EDITORS ":%s", plan_get(plan, "PATH") ?: "/usr/bin:/bin");

    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        plan_add(plan, MOUNT_READ, FOR_SYSTEM, programs[i], script, NULL);
    plan_set(plan, "PATH", search, NULL);
}

static void note_difference(const struct plan *plan, const struct masked_file *file)
{
    autofree char *name = places_abbreviate(file->path, plan->policy->workspace);

    difference_add(
        DIFFERENCE_LISTED, file->path,
        error_of("%s has placeholders for its tokens, and %s", name,
                 file->editable ? "can be edited, but not removed or renamed" : "is read-only"),
        file->file == TOKEN_FILE_DOTENV ? "--dotenv show gives the box the real file"
                                        : "edit it outside the box");
}

void mask_plan_protect(struct protect_set *set)
{
    struct plan *plan = set->plan;
    struct text editable = {0};

    vec_each (file, &masks.files) {
        if (!file->copy || protect_hides(plan, file->path))
            continue;
        const struct mount *cover = plan_covering(plan, file->path);
        file->editable = file->file == TOKEN_FILE_DOTENV && cover && cover->kind == MOUNT_WRITE &&
                         cover->purpose != FOR_HOME && !plan->policy->review &&
                         !protect_set_covers(set, file->path);
        text_add_bytes(&plan_add(plan, MOUNT_TEXT, FOR_SYSTEM, file->copy, NULL, NULL)->contents,
                       file->contents.data, file->contents.length);
        protect_set_add(set, (struct protection){.kind = PROTECT_READ_ONLY,
                                                 .source = file->path,
                                                 .origin = ORIGIN,
                                                 .mask = file->copy,
                                                 .mask_is_writable = file->editable,
                                                 .rank = RANK_LOCKED});
        note_difference(plan, file);
        if (file->editable)
            text_printf(&editable, "%s\n", file->path);
    }
    if (editable.length == 0)
        return;
    plan_add(plan, MOUNT_SEED, FOR_CONFIG, EDITORS "/files", NULL, NULL)->contents = editable;
    add_editors(plan);
}

void mask_plan_remember(const struct plan *plan)
{
    vec_each (token, mask_list())
        placeholders_remember(plan->policy, (*token)->name, (*token)->placeholder);
    if (!masks.active || (masks.ledger.length == masks.old_ledger.length &&
                          memcmp(text_string(&masks.ledger), text_string(&masks.old_ledger),
                                 masks.ledger.length) == 0))
        return;
    autofree char *path = ledger_path(plan);
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);
    if (folder < 0 || !file_replace(folder, LEDGER, &masks.ledger, 0600))
        report_with_fix(error_of("cannot note the masked files in %s: %s", parent, strerror(errno)),
                        "set XDG_STATE_HOME to a folder that you can write");
}
