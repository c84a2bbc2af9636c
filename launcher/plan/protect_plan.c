/* SPDX-License-Identifier: MIT */
/*
 * Decides what to protect.
 *
 * A request names a host path as the user or git spells it. It is resolved one step at a time, and
 * each symlink on the way is protected along with the place where it ends. A protection only ever
 * covers what is already mounted, so a hostile link can take access away but never add any.
 */
#include "plan/protect_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "plan/mask_plan.h"
#include "plan/protect.h"
#include "plan/survey.h"

enum {
    /* How far each request is searched for symlinks, nearest first. */
    SEARCH_FOLDERS = 64,
    SEARCH_ENTRIES = 2048,
    /* The kernel's time for each mount grows with their number. */
    MAX_PROTECTIONS = 8192,
    MAX_SECONDS = 10,
};

static uint64_t deadline;

struct unprotect {
    const struct policy_path *line;
    char *target; /* canonical */
    long rank;
};

struct planner {
    struct protect_set set;
    VEC(struct unprotect) unprotects;
    struct table unprotected; /* the last unprotect line for each spelling of a path */
    struct table searched[2]; /* protected folders, and held ones */
    strings folders;          /* yet to be searched for symlinks */
    strings unseen;           /* the pointers of worktrees out of the box's sight */
    strings worktrees;        /* the other linked ones that the box can write */
    strings configs;          /* that git reads, as it spells them */
    const char *last_condition;
    bool last_answer;
};

struct request {
    struct protection model;
    bool optional;    /* if it is absent, it is only watched */
    bool automatic;   /* nobody asked for it by name, so it gives way to the workspace itself */
    const char *held; /* the held folder in which this link was found, or NULL */
};

static void require_time(const char *path)
{
    if (loop_now() < deadline)
        return;
    die_with_fix(
        error_of("cannot work out what to protect within %d seconds, and stopped at %s",
                 MAX_SECONDS, path),
        "use fewer protect, unprotect and hide lines, or look at that path and its git config");
}

static bool is_unprotected(const struct planner *planner, const char *path,
                           const struct protection *model)
{
    if (model->kind == PROTECT_HIDE || planner->unprotected.count == 0)
        return false;
    for (size_t length = strlen(path); length > 0; length--) {
        bool whole = length == 1 || !path[length] || path[length] == '/';
        const struct policy_path *line =
            whole ? table_get(&planner->unprotected, path, length) : NULL;

        if (line && line - planner->set.plan->policy->paths.items > model->rank)
            return true;
    }
    return false;
}

/* Whether the box can write `path`, and no unprotect line says that it may. */
static bool is_exposed(const struct planner *planner, const char *path)
{
    return host_box_writes(path) &&
           !is_unprotected(planner, path,
                           &(struct protection){.kind = PROTECT_READ_ONLY, .rank = RANK_DEFAULT});
}

static void watch(struct planner *planner, const char *path, const char *origin, bool guarded)
{
    if (is_exposed(planner, path))
        vec_push(&planner->set.plan->protections->watches,
                 (struct protect_watch){xstrdup(path), origin, guarded});
}

/* A link in the home may lead to where the box can write. */
static void watch_line(struct planner *planner, const struct policy_path *line)
{
    autofree char *real = host_box_writes(line->path) ? NULL : path_canonical(line->path);

    watch(planner, real ? real : line->path, line->origin, false);
}

static void protect_links(struct planner *planner, const struct path_walk *walk,
                          struct protection model, const char *held)
{
    model.kind = PROTECT_READ_ONLY;
    model.folder = false;
    model.stub = STUB_NONE;
    model.git_config = false;
    vec_each (step, &walk->steps) {
        model.source = step->path;
        if (step->target && !(held && path_within(step->path, held)) &&
            !is_unprotected(planner, step->path, &model))
            protect_set_add(&planner->set, model);
    }
}

static void hide(struct planner *planner, struct protection model)
{
    struct plan *plan = planner->set.plan;
    const struct mount *cover = plan_covering(plan, model.source);

    if (string_equal(plan->policy->workspace, model.source))
        die_with_fix(
            error_of("cannot hide %s (%s): the workspace is there", model.source, model.origin),
            "work in another folder, or hide less");
    vec_push(&plan->protections->hidden, xstrdup(model.source));
    if (path_within(plan->policy->workspace, model.source))
        return; /* see enclosing.h */
    /* The line that carried a file hides the original, which the copy already does. */
    if (cover && cover->is_cover && string_equal(cover->origin, model.origin))
        return;
    protect_set_add(&planner->set, model);
    if (cover && (cover->kind == MOUNT_PROC || cover->kind == MOUNT_TEXT)) {
        model.path = model.source;
        model.source = NULL;
        model.stub = STUB_NONE;
        protect_set_put(&planner->set, model, NULL);
    }
}

/* Whether nothing at all is at `path`, not even a link that leads nowhere. */
static bool is_absent(const char *path, const struct path_walk *walk)
{
    return walk->error == ENOENT && (string_equal(path, walk->path) || !path_exists(path));
}

static void check_held(const struct protection *model, bool holds_workspace, mode_t mode)
{
    if (holds_workspace)
        die_with_fix(
            error_of("cannot hold %s (%s): the workspace is there", model->source, model->origin),
            "use --review to hold all changes");
    if (!model->absent && !S_ISDIR(mode) && !S_ISREG(mode))
        die_with_fix(error_of("cannot hold %s (%s): it is neither a file nor a folder",
                              model->source, model->origin),
                     "use --protect");
}

static void protect_path(struct planner *planner, const char *path, struct request request)
{
    struct protection model = request.model;

    require_time(path);
    if (is_unprotected(planner, path, &model))
        return;
    autowalk struct path_walk walk = path_walk(path);
    path_require_answer(walk.missing, walk.error);
    protect_links(planner, &walk, model, request.held);
    if (request.held && path_within(walk.path, request.held))
        return;
    if (request.optional && is_absent(path, &walk)) {
        watch(planner, walk.path, model.origin, true);
        return;
    }
    enum protect_target target = protect_target_of(&walk);
    /* If a file or a closed folder is in the way, the box must not be able to clear it. */
    bool blocked = target == TARGET_BEHIND_FILE || target == TARGET_BEHIND_CLOSED;
    autofree char *end = blocked ? path_parent(walk.missing) : xstrdup(walk.path);
    bool holds_workspace = path_within(planner->set.plan->policy->workspace, end);
    if (target == TARGET_UNREACHABLE || (blocked && holds_workspace))
        return;
    model.source = end;
    model.absent = target == TARGET_ABSENT || target == TARGET_ABSENT_PARENT;
    model.folder = target == TARGET_FOLDER || target == TARGET_BEHIND_CLOSED ||
                   (model.absent && model.stub == STUB_FOLDER);
    model.stub = protect_stub_for(target, model.stub);

    /* A file in the way is not the one to hide, so it only becomes read-only. */
    if (model.kind == PROTECT_HIDE && target != TARGET_BEHIND_FILE) {
        hide(planner, model);
        return;
    }
    /* git cannot replace a held file, and a read-only one at least says so. */
    if (model.kind != PROTECT_HELD || blocked || (request.automatic && !model.folder))
        model.kind = PROTECT_READ_ONLY;
    if (is_unprotected(planner, end, &model) || (request.automatic && holds_workspace))
        return;
    if (model.kind == PROTECT_HELD)
        check_held(&model, holds_workspace, walk.info.st_mode);
    if (model.kind == PROTECT_HELD && !model.folder)
        model.stub = STUB_FILE;
    protect_set_add(&planner->set, model);
    /* What the links in a held folder lead to is only held, so protecting it searches again. */
    struct table *searched = &planner->searched[model.kind == PROTECT_HELD];
    if (target == TARGET_FOLDER && !model.own && !table_get_string(searched, end)) {
        table_put_string(searched, end, planner);
        vec_push(&planner->folders, take_memory(&end));
    }
}

/* Packages and checkouts are large, and their links lead to code rather than to configuration. */
static bool is_worth_searching(const char *folder)
{
    autofree char *repository = path_join(folder, ".git");

    return !string_equal(path_name(folder), "node_modules") && !path_exists(repository);
}

/* Protects a path, and whatever the symlinks in it lead to if it is a folder. */
static void protect_tree(struct planner *planner, const char *path, struct request request)
{
    size_t entries = 0;

    protect_path(planner, path, request);
    request.optional = request.model.expected = false;
    request.automatic = true;
    request.model.stub = STUB_SOCKET;
    if (request.model.kind == PROTECT_HELD && planner->folders.count > 0)
        request.held = planner->folders.items[0];
    for (size_t i = 0; i < planner->folders.count && i < SEARCH_FOLDERS; i++) {
        const char *folder = planner->folders.items[i];
        autodir DIR *listing = file_open_folder(AT_FDCWD, folder);

        for (const struct dirent *entry;
             listing && entries++ < SEARCH_ENTRIES && (entry = file_next_entry(listing));) {
            if (entry->d_type != DT_LNK && entry->d_type != DT_DIR)
                continue;
            autofree char *child = path_join(folder, entry->d_name);
            if (entry->d_type == DT_LNK)
                protect_path(planner, child, request);
            else if (planner->folders.count < SEARCH_FOLDERS && is_worth_searching(child) &&
                     !is_unprotected(planner, child, &request.model))
                vec_push(&planner->folders, take_memory(&child));
        }
    }
    strings_free(&planner->folders);
}

/* Whether a worktree is writable only because it lies in the workspace's repository. */
static bool is_only_in_git_folder(const struct plan *plan, const char *tree)
{
    const struct mount *mount = plan_covering(plan, tree);

    return mount && mount->purpose == FOR_WORKSPACE && !path_within(tree, plan->policy->workspace);
}

static void protect_git(const struct git_path *found, void *context)
{
    const char *path = found->path;
    enum git_role role = found->role;
    struct planner *planner = context;
    struct plan *plan = planner->set.plan;
    struct request request = {
        .model = {.kind = PROTECT_READ_ONLY,
                  .origin = "git",
                  .from_git = true,
                  .rank = RANK_DEFAULT},
        .automatic = true,
    };

    require_time(path);
    switch (role) {
    case GIT_CONFIG:
    case GIT_UNUSED_CONFIG:
        request.model.git_config = true;
        request.model.stub = role == GIT_CONFIG ? STUB_FILE : STUB_NONE;
        request.optional = role == GIT_UNUSED_CONFIG;
        if (role == GIT_CONFIG)
            vec_push(&planner->configs, xstrdup(path));
        break;
    case GIT_HOOKS:
        request.model.kind = PROTECT_HELD;
        request.model.stub = STUB_FOLDER;
        break;
    case GIT_FILE:
        request.optional = true;
        break;
    case GIT_REDIRECT:
        if (is_exposed(planner, path))
            vec_push(&plan->protections->redirects, xstrdup(path));
        return;
    case GIT_WATCHED:
        watch(planner, path, "git", false);
        return;
    case GIT_MODULES:
        if (is_exposed(planner, path))
            vec_push(&plan->protections->modules, xstrdup(path));
        return;
    case GIT_TREE:
        vec_push(&plan->protections->trees, xstrdup(path));
        return;
    case GIT_LINKED_TREE:
        if (!is_only_in_git_folder(plan, path)) {
            if (!path_within(plan->policy->workspace, path) && path_is_folder(path))
                vec_push(&planner->worktrees, path_canonical(path));
            return;
        }
        /* Its links are a project's own, and may well lead into the workspace. */
        protect_path(planner, path, request);
        strings_free(&planner->folders);
        return;
    case GIT_IDLE:
        vec_push(&plan->protections->idle, xstrdup(path));
        return;
    case GIT_UNSEEN_TREE:
        vec_push(&planner->unseen, xstrdup(path));
        return;
    }
    protect_tree(planner, path, request);
}

/* A later run with --push obeys only the configs that no box could write. */
static void note_configs(struct planner *planner)
{
    const struct plan *plan = planner->set.plan;

    vec_each (protection, &plan->protections->list)
        if (protection->git_config && protection->source && protection->kind >= PROTECT_HELD)
            host_add_git_config(protection->source, true);
    vec_each (path, &planner->configs)
        host_add_git_config(*path, !host_box_writes(*path) || protect_covering(plan, *path));
    strings_free(&planner->configs);
}

/* `git worktree prune` and `git gc` delete the index and HEAD of a worktree that seems gone. */
static void mark_unseen_trees(struct planner *planner)
{
    struct plan *plan = planner->set.plan;

    vec_each (pointer, &planner->unseen) {
        const struct mount *cover = plan_covering(plan, *pointer);
        if (!cover || cover->kind == MOUNT_PRIVATE || cover->purpose == FOR_HOME ||
            cover->purpose == FOR_LEFT_OUT || cover->purpose == FOR_HIDDEN)
            plan_add(plan, MOUNT_SEED, FOR_SYSTEM, *pointer, NULL, NULL);
    }
    strings_free(&planner->unseen);
}

/* Lines that follow each other often share their condition. */
static bool condition_holds(struct planner *planner, const char *condition)
{
    if (!string_equal(condition, planner->last_condition))
        planner->last_answer = condition && path_exists(condition);
    planner->last_condition = condition;
    return planner->last_answer;
}

/* An agent's worktrees are ordinary workspace, though the folder around them is held. */
static void open_worktrees(struct planner *planner, const struct policy_path *line, long rank)
{
    autofree char *parent = path_parent(line->path);
    autowalk struct path_walk walk = path_walk(line->path);
    autofree char *folder =
        walk.missing && line->layer < LAYER_PROFILE ? NULL : path_canonical(parent);
    autofree char *path = folder ? path_join(folder, path_name(line->path)) : NULL;

    /* A symlink there must not open another place. */
    if (!string_equal(path, walk.path) || !protect_set_covers(&planner->set, path) ||
        (walk.missing ? walk.error != ENOENT : !S_ISDIR(walk.info.st_mode)))
        return;
    protect_set_add(&planner->set, (struct protection){.kind = PROTECT_RW_HOLE,
                                                       .source = path,
                                                       .origin = line->origin,
                                                       .stub = STUB_FOLDER,
                                                       .absent = walk.missing != NULL,
                                                       .folder = true,
                                                       .rank = rank});
}

static void protect_line(struct planner *planner, const struct policy_path *line, long rank)
{
    struct request request = {
        .model = {.kind = PROTECT_READ_ONLY,
                  .origin = line->origin,
                  .stub = line->folder ? STUB_FOLDER : STUB_SOCKET,
                  .rank = line->layer == LAYER_SYSTEM ? RANK_LOCKED : rank},
    };

    switch (line->kind) {
    case PATH_HIDE:
        request.model.kind = PROTECT_HIDE;
        request.model.stub = STUB_NONE;
        break;
    case PATH_PROTECT:
        request.model.expected = line->layer == LAYER_PROFILE;
        break;
    case PATH_HOLD:
        request.model.kind = PROTECT_HELD;
        break;
    case PATH_HOLD_IF_EXISTS:
        request.model.kind = PROTECT_HELD;
        __attribute__((fallthrough));
    case PATH_PROTECT_IF_EXISTS:
    case PATH_CONFIG:
    case PATH_COPY:
        request.automatic = true;
        request.optional = !condition_holds(planner, line->condition);
        break;
    case PATH_WORKTREES:
        open_worktrees(planner, line, rank);
        return;
    case PATH_WATCH:
        watch_line(planner, line);
        return;
    default:
        return;
    }
    autofree char *path = line->kind == PATH_CONFIG && string_ends_with(line->path, "/*")
                              ? path_parent(line->path)
                              : xstrdup(line->path);
    autofree char *moved = policy_real_path(planner->set.plan->policy, path);
    protect_tree(planner, path, request);
    if (request.automatic && !string_equal(moved, path))
        protect_tree(planner, moved, request);
}

/* Agents also read their project files in the folder where they start, and in those above it. */
static void protect_line_below(struct planner *planner, const struct policy_path *line, long rank,
                               const char *folder)
{
    const char *workspace = planner->set.plan->policy->workspace;

    if (line->layer > LAYER_PROFILE || !path_within(line->path, workspace) ||
        !path_within(folder, workspace) || string_equal(folder, workspace))
        return;
    autofree char *path = path_join(folder, path_relative(line->path, workspace));
    autofree char *parent = path_parent(folder);
    struct policy_path moved = *line;
    moved.path = path;
    protect_line(planner, &moved, rank);
    protect_line_below(planner, line, rank, parent);
}

/* A linked worktree gets the lines of the workspace's top. */
static void protect_worktree(struct planner *planner, const char *tree)
{
    const struct policy *policy = planner->set.plan->policy;

    vec_each (line, &policy->paths) {
        long rank = line->layer == LAYER_SYSTEM ? RANK_LOCKED : line - policy->paths.items;

        if (line->kind == PATH_HIDE || line->kind == PATH_WORKTREES ||
            !path_within(line->path, policy->workspace) || path_within(line->path, tree) ||
            is_unprotected(planner, line->path, &(struct protection){.rank = rank}))
            continue;
        autofree char *path = path_join(tree, path_relative(line->path, policy->workspace));
        struct policy_path moved = *line;
        moved.path = path;
        protect_line(planner, &moved, rank);
    }
}

static void protect_own(struct planner *planner, const char *path, const char *origin,
                        enum protect_kind kind, enum stub stub, long rank)
{
    struct protection model = {
        .kind = kind, .origin = origin, .stub = stub, .own = true, .rank = rank};

    protect_path(planner, path, (struct request){.model = model});
}

static void protect_agentjail(struct planner *planner)
{
    const struct policy *policy = planner->set.plan->policy;
    const char *installed[] = {install_executable(), install_helpers(), install_data()};
    struct request request = {
        .model = {.kind = PROTECT_READ_ONLY,
                  .origin = "agentjail's configuration",
                  .stub = STUB_FOLDER,
                  .rank = RANK_DEFAULT},
    };

    protect_own(planner, places_state(), "agentjail's state", PROTECT_HIDE, STUB_FOLDER,
                RANK_LOCKED);
    if (!path_within(places_runtime(), places_state()))
        protect_own(planner, places_runtime(), "agentjail's state", PROTECT_HIDE, STUB_FOLDER,
                    RANK_LOCKED);
    if (policy->log)
        protect_own(planner, policy->log, "the log", PROTECT_READ_ONLY, STUB_FILE, RANK_LOCKED);
    for (size_t i = 0; i < ARRAY_LEN(installed); i++)
        if (host_box_writes(installed[i]))
            protect_own(planner, installed[i], "agentjail itself", PROTECT_READ_ONLY, STUB_NONE,
                        RANK_DEFAULT);
    protect_tree(planner, places_config(), request);
    request.model.origin = "a policy file";
    request.model.stub = STUB_NONE;
    vec_each (file, &policy->files)
        if (!path_within(*file, install_data()))
            protect_path(planner, *file, request);
}

/* A read-only bind mount inside a writable one can be renamed away or dropped, like any other. */
static void protect_inner_mounts(struct planner *planner)
{
    const struct plan *plan = planner->set.plan;

    vec_each (mount, &plan->mounts) {
        if (mount->kind != MOUNT_READ || mount->purpose != FOR_USER ||
            plan_covering(plan, mount->target) != mount)
            continue;
        autofree char *parent = path_parent(mount->target);
        if (host_box_writes(parent))
            protect_set_put(&planner->set,
                            (struct protection){.kind = PROTECT_READ_ONLY,
                                                .path = mount->target,
                                                .source = mount->source,
                                                .folder = path_is_folder(mount->source),
                                                .origin = mount->origin,
                                                .rank = RANK_LOCKED},
                            plan_covering(plan, parent));
    }
}

static void collect_unprotects(struct planner *planner)
{
    const struct policy *policy = planner->set.plan->policy;

    vec_each (line, &policy->paths) {
        if (line->kind != PATH_UNPROTECT)
            continue;
        autofree char *parent = path_parent(line->path);
        autofree char *folder = path_canonical(parent);
        autofree char *link = path_join(folder, path_name(line->path));
        char *target = path_canonical(line->path);
        require_time(line->path);
        vec_push(&planner->unprotects,
                 (struct unprotect){line, target, line - policy->paths.items});
        table_put_string(&planner->unprotected, line->path, line);
        table_put_string(&planner->unprotected, target, line);
        table_put_string(&planner->unprotected, link, line);
    }
}

static void add_rw_holes(struct planner *planner)
{
    vec_each (unprotect, &planner->unprotects)
        if (protect_set_covers(&planner->set, unprotect->target))
            protect_set_add(&planner->set,
                            (struct protection){.kind = PROTECT_RW_HOLE,
                                                .source = unprotect->target,
                                                .origin = unprotect->line->origin,
                                                .absent = !path_exists(unprotect->target),
                                                .folder = unprotect->line->folder ||
                                                          path_is_folder(unprotect->target),
                                                .rank = unprotect->rank});
}

static void explain_unprotect(const struct plan *plan, const struct unprotect *unprotect)
{
    autofree char *parent = path_parent(unprotect->target);
    autofree char *name = places_abbreviate(unprotect->line->path, plan->policy->workspace);
    const struct protection *cover = protect_covering(plan, unprotect->target);

    if (cover && cover->rank == RANK_LOCKED)
        report("%s stays protected: --unprotect does not lift this protection (%s)", name,
               cover->origin);
    else if (!cover && !path_exists(unprotect->target) && (cover = protect_covering(plan, parent)))
        report_with_fix(
            error_of(cover->kind == PROTECT_HELD
                         ? "%s will be held, like the folder around it"
                         : "the box cannot create %s: the folder around it is protected",
                     name),
            "create it first, or --unprotect %s", cover->path);
}

void protect_plan(struct plan *plan)
{
    struct planner planner = {.set.plan = plan};
    const struct policy *policy = plan->policy;

    plan->protections = xcalloc(1, sizeof(*plan->protections));
    deadline = loop_now() + MAX_SECONDS * UINT64_C(1000);
    collect_unprotects(&planner);
    protect_agentjail(&planner);
    vec_each (line, &policy->paths) {
        protect_line(&planner, line, line - policy->paths.items);
        protect_line_below(&planner, line, line - policy->paths.items, policy->folder);
    }
    vec_each (line, mask_plan_hidden())
        protect_line(&planner, line, RANK_LOCKED);
    survey_finish(protect_git, &planner);
    vec_each (tree, &planner.worktrees)
        protect_worktree(&planner, *tree);
    strings_free(&planner.worktrees);
    mark_unseen_trees(&planner);
    protect_inner_mounts(&planner);
    add_rw_holes(&planner);
    mask_plan_protect(&planner.set);
    protect_set_finish(&planner.set);
    note_configs(&planner);
    if (plan->protections->list.count > MAX_PROTECTIONS)
        die_with_fix(error_of("cannot protect or hide %zu paths, counting the folders above them: "
                              "the limit is %d",
                              plan->protections->list.count, MAX_PROTECTIONS),
                     "name whole folders rather than their files, or remove unused submodules and "
                     "worktrees");

    vec_each (unprotect, &planner.unprotects) {
        explain_unprotect(plan, unprotect);
        free(unprotect->target);
    }
    free(planner.unprotects.items);
    table_free(&planner.unprotected, NULL);
    table_free(&planner.searched[0], NULL);
    table_free(&planner.searched[1], NULL);
}
