/* SPDX-License-Identifier: MIT */
#include "plan/share_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "host/host.h"
#include "plan/git_user.h"
#include "plan/mask_plan.h"
#include "plan/protect_plan.h"
#include "plan/remote_programs.h"
#include "plan/survey.h"
#include "policy/secret_value.h"
#include "proto/git_config_proto.h"

#define ORIGIN "agentjail share"

static const struct record_type shared_protection_record = {
    's',
    {FIELD_NUMBER(struct protection, kind, PROTECT_HIDE), FIELD_PATH(struct protection, path),
     FIELD_PATH_OR_NULL(struct protection, source), FIELD_PATH_OR_NULL(struct protection, mask),
     FIELD_NUMBER(struct protection, stub, STUB_FOLDER), FIELD_NUMBER(struct protection, absent, 1),
     FIELD_NUMBER(struct protection, folder, 1), FIELD_NUMBER(struct protection, from_git, 1),
     FIELD_NUMBER(struct protection, git_config, 1), FIELD_NUMBER(struct protection, own, 1)},
};

/* A path for one of the other lists in struct protections. */
struct listed {
    enum {
        LIST_REDIRECTS,
        LIST_MODULES,
        LIST_TREES,
        LIST_WATCHES,
    } list;
    const char *path;
};

static const struct record_type listed_record = {
    'l', {FIELD_NUMBER(struct listed, list, LIST_WATCHES), FIELD_PATH(struct listed, path)}};

static strings *list_of(struct protections *protections, unsigned list)
{
    return list == LIST_REDIRECTS ? &protections->redirects
           : list == LIST_MODULES ? &protections->modules
                                  : &protections->trees;
}

static bool is_view(const struct mount *mount)
{
    return (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
           (string_equal(mount->source, mount->target) || mount->purpose == FOR_USER);
}

/* Whether the box loses nothing if the host's `path` is mounted over an entry in it. */
static bool may_cover(const struct mount *mount, const char *path)
{
    if (mount->purpose == FOR_LEFT_OUT)
        return string_equal(mount->target, path);
    return mount->kind == MOUNT_LINK || mount->kind == MOUNT_PIN ||
           (mount->kind == MOUNT_READ && is_view(mount)) ||
           (mount->kind == MOUNT_SEED && mount->purpose == FOR_SYSTEM);
}

static bool is_kept_in(const struct mount *mount, const char *path)
{
    return mount->kind == MOUNT_WRITE && string_equal(mount->source, mount->target) &&
           mount->purpose != FOR_HOME && path_within(mount->target, path) &&
           !string_equal(mount->target, path) && path_is_folder(mount->source);
}

/* The outermost folder that stays on top of a share of `path`, and holds `place`; or NULL. */
static const struct mount *kept_around(const struct plan *plan, const char *path, const char *place)
{
    const struct mount *found = NULL;

    vec_each (mount, &plan->mounts)
        if (path_within(place, mount->target) && is_kept_in(mount, path) &&
            (!found || path_within(found->target, mount->target)))
            found = mount;
    return found;
}

static bool keeps(const struct plan *share, const char *place)
{
    vec_each (mount, &share->mounts)
        if (mount->kind == MOUNT_PIN && path_within(place, mount->target))
            return true;
    return false;
}

static bool refuse_to_cover(const char *place, struct error *error)
{
    return error_set_with_fix(
        error, error_of("it would cover the box's %s", place),
        "share what the box needs beneath it, or name it with --ro or --rw at the next start");
}

static bool leaves_box_whole(const struct plan *plan, const char *path, struct error *error)
{
    const struct mount *cover = plan_covering(plan, path);

    if (path_within(path, "/proc") || path_within(path, PLAN_RUN_DIR) ||
        (cover && cover->purpose != FOR_HOME && !is_view(cover) &&
         (cover->kind == MOUNT_READ || cover->kind == MOUNT_WRITE)))
        return error_set(error, "the box has a %s of its own", path);
    vec_each (mount, &plan->mounts) {
        const char *place = is_view(mount) ? mount->source : mount->target;

        if (!path_within(place, path) || may_cover(mount, path) ||
            kept_around(plan, path, mount->target))
            continue;
        if (string_equal(place, path))
            return error_set_with_fix(error, error_of("the box needs a %s of its own", path),
                                      "share what it needs beneath that");
        return refuse_to_cover(place, error);
    }
    return true;
}

static bool may_be_seen(const struct plan *plan, const char *path, struct error *error)
{
    vec_each (hidden, &plan->hidden)
        if (path_within(path, hidden->path) && !path_within(path, plan->policy->workspace))
            return error_set_with_fix(error, error_of("it is hidden (%s)", hidden->line->origin),
                                      "start a box without that hide line");
    /* Only a start can hide a folder around the workspace; see enclosing.h. */
    vec_each (hidden, &plan->hidden)
        if (path_within(plan->policy->workspace, hidden->path) && path_within(hidden->path, path))
            return error_set_with_fix(error, error_of("it holds the hidden %s", hidden->path),
                                      "share what the box needs beside that");
    vec_each (hidden, &plan->protections->hidden)
        if (path_within(path, *hidden) && (!path_within(path, plan->policy->workspace) ||
                                           path_within(*hidden, plan->policy->workspace)))
            return error_set(error, "%s is hidden from the box", *hidden);
    vec_each (line, &plan->policy->paths) {
        if (line->kind != PATH_LOGIN)
            continue;
        autofree char *located = policy_real_path(plan->policy, line->path);
        autofree char *real = path_canonical(located);
        if (path_within(real, path))
            return error_set_with_fix(error, error_of("the box would see the login in %s", real),
                                      "share what it needs beside that");
    }
    return true;
}

/* The entry by which the box has `path` with that access, or NULL. */
static const struct mount *granting(const struct plan *plan, const char *path, enum mount_kind kind)
{
    const struct mount *found = plan_shows(plan, path) ? plan_covering(plan, path) : NULL;

    vec_each (mount, &plan->mounts)
        if (is_view(mount) && !string_equal(mount->source, mount->target) &&
            path_within(path, mount->source) && (!found || mount->kind == MOUNT_WRITE))
            found = mount;
    return found && (found->kind == MOUNT_WRITE || kind == MOUNT_READ) ? found : NULL;
}

/* Unlike plan_add(), this does not yet declare the path writable. */
static void add(struct plan *plan, enum mount_kind kind, const char *target, const char *source)
{
    plan_add(plan, MOUNT_READ, FOR_USER, target, source, ORIGIN)->kind = kind;
}

static void add_links(const struct plan *plan, const struct path_walk *walk, struct plan *share)
{
    vec_each (step, &walk->steps)
        if (step->target && !plan_shows(plan, step->path))
            add(share, MOUNT_LINK, step->path, step->target);
}

bool share_plan_mounts(const struct plan *plan, const char *path, enum mount_kind kind,
                       struct plan *share, struct error *error)
{
    autowalk struct path_walk walk = path_walk(path);
    const char *real = walk.path;

    if (walk.missing)
        return error_set(error, "%s", strerror(walk.error));
    if (!may_be_seen(plan, real, error))
        return false;
    const struct protection *protection = protect_covering(plan, real);
    if (kind == MOUNT_WRITE && protection && protection->kind != PROTECT_HELD)
        return error_set_with_fix(error, error_of("it is protected (%s)", protection->origin),
                                  "start a box with --unprotect %s", protection->path);
    bool is_new = !granting(plan, real, kind);
    if (is_new && host_planted_link(&walk))
        return error_set_with_fix(
            error, error_of("a box could have made the link that leads from there to %s", real),
            "if you mean that, name it instead");
    if (is_new && !leaves_box_whole(plan, real, error))
        return false;
    if (is_new && kind == MOUNT_WRITE && remote_programs_exposed_by(real))
        return error_set_with_fix(error,
                                  error_of("--push runs programs outside the box that depend on %s",
                                           remote_programs_exposed_by(real)),
                                  "share it read-only, or share less");
    *share = (struct plan){.policy = plan->policy,
                           .identity = plan->identity,
                           .home = plan->home,
                           .tier = plan->tier,
                           .protections = xcalloc(1, sizeof(struct protections))};
    if (is_new) {
        add_links(plan, &walk, share);
        vec_each (mount, &plan->mounts)
            if (is_kept_in(mount, real) && kept_around(plan, real, mount->target) == mount)
                add(share, MOUNT_PIN, mount->target, NULL);
        add(share, kind, real, real);
    }
    return true;
}

struct mount *share_plan_view(const struct plan *share)
{
    return &share->mounts.items[share->mounts.count - 1];
}

bool share_plan_displace(struct plan *share, unsigned number, struct error *error)
{
    /* A second view of the workspace would show it without its private copies. */
    vec_each (mount, &share->mounts)
        if (mount->kind == MOUNT_PIN)
            return refuse_to_cover(mount->target, error);
    struct mount *view = share_plan_view(share);
    enum mount_kind kind = view->kind;
    autofree char *source = take_memory(&view->source);

    view->kind = MOUNT_LINK;
    view->source = xasprintf(SHARE_FOLDER "/%u/%s", number, path_name(source));
    add(share, kind, view->source, source);
    return true;
}

void share_plan_merge(struct plan *plan, const struct plan *share)
{
    const char *target = share_plan_view(share)->target;
    size_t kept = 0;

    /* What the user made read-only stays, and becomes a protection if the share is writable. */
    vec_each (mount, &plan->mounts)
        if (!path_within(mount->target, target) || keeps(share, mount->target) ||
            (mount->purpose == FOR_USER && mount->kind == MOUNT_READ))
            plan->mounts.items[kept++] = *mount;
    plan->mounts.count = kept;
    vec_each (mount, &share->mounts)
        if (mount->kind != MOUNT_PIN)
            plan_add(plan, mount->kind, mount->purpose, mount->target, mount->source,
                     mount->origin);
}

void share_plan_forget(struct plan *plan, const char *path)
{
    for (size_t i = plan->mounts.count; i-- > 0;) {
        const struct mount *mount = &plan->mounts.items[i];

        if (string_equal(mount->origin, ORIGIN) && is_view(mount) &&
            string_equal(mount->source, path))
            plan_remove(plan, i);
    }
}

/* A start would give the box a copy without the credential, and broker that. */
static void refuse_credentials(const struct plan *plan, const char *config)
{
    struct mask_job job = {plan->policy, survey_scanner(), config, TOKEN_FILE_GIT_CONFIG, NULL};
    autotext struct text bytes = {0};
    token_ranges found = {0};
    struct error error;

    if (!file_read_exact(AT_FDCWD, config, CONFIG_MAX_BYTES, &bytes) || bytes.length == 0)
        return;
    if (!mask_find(&job, &bytes, &found, &error))
        die_because(&error, "cannot look for credentials in %s", config);
    vec_each (one, &found)
        if (one->site &&
            (*one->name || memchr(bytes.data + one->start, ':', one->end - one->start) ||
             one->end - one->start >= SECRET_VALUE_DISTINCT))
            die_with_fix(error_of("%s holds a credential, which only a start can mask", config),
                         "name the folder with --rw at the next start");
    free(found.items);
}

static void add_protection(const struct plan *plan, struct protection protection, struct text *out)
{
    if (protection.git_config && protection.kind == PROTECT_READ_ONLY && protection.source)
        refuse_credentials(plan, protection.source);
    if (protection.kind == PROTECT_HELD)
        protection.kind = PROTECT_READ_ONLY;
    if (protection.in_held)
        protection.stub = STUB_NONE;
    record_add(out, &shared_protection_record, &protection);
}

void share_plan_protect(struct plan *plan, const struct plan *share, struct text *out)
{
    const struct mount *view = share_plan_view(share);

    share_plan_merge(plan, share);
    mask_plan_hide_new(plan);
    git_user_begin_survey(plan);
    protect_plan(plan);
    vec_each (protection, &plan->protections->list)
        if (path_within(protection->path, view->target) && !keeps(share, protection->path))
            add_protection(plan, *protection, out);
    for (unsigned list = 0; list < LIST_WATCHES && view->kind == MOUNT_WRITE; list++)
        vec_each (path, list_of(plan->protections, list))
            if (path_within(*path, view->source) && !keeps(share, *path))
                record_add(out, &listed_record, &(struct listed){list, *path});
    vec_each (watch, &plan->protections->watches)
        if (path_within(watch->path, view->source) && !keeps(share, watch->path))
            record_add(out, &listed_record, &(struct listed){LIST_WATCHES, watch->path});
}

static char *copy_of(const char *string)
{
    return string ? xstrdup(string) : NULL;
}

bool share_plan_take(struct plan *share, const struct text *records)
{
    struct protections *protections = share->protections;
    struct reader in = reader_over(records->data, records->length);

    for (struct protection one = {0}; record_take(&in, &shared_protection_record, &one);) {
        one.path = copy_of(one.path);
        one.source = copy_of(one.source);
        one.mask = copy_of(one.mask);
        one.origin = ORIGIN;
        vec_push(&protections->list, one);
    }
    for (struct listed one; record_take(&in, &listed_record, &one);) {
        if (one.list == LIST_WATCHES)
            vec_push(&protections->watches,
                     (struct protect_watch){xstrdup(one.path), ORIGIN, false});
        else
            vec_push(list_of(protections, one.list), xstrdup(one.path));
    }
    return record_all_taken(&in);
}

void share_plan_free(struct plan *share)
{
    struct protections *protections = share->protections;

    while (share->mounts.count > 0)
        plan_remove(share, share->mounts.count - 1);
    release_memory(&share->mounts.items);
    if (!protections)
        return;
    vec_each (protection, &protections->list) {
        free(protection->path);
        free(protection->source);
        free((void *)protection->mask);
    }
    vec_each (watch, &protections->watches)
        free(watch->path);
    for (unsigned list = 0; list < LIST_WATCHES; list++)
        strings_free(list_of(protections, list));
    free(protections->list.items);
    free(protections->watches.items);
    release_memory(&share->protections);
}
