/* SPDX-License-Identifier: MIT */
/*
 * Naming a path is not always using it. A hook or an instruction may name the very file that the
 * agent must stay away from, and a helper may name a key. So what enters is code, and the files
 * that the agent or a command is told to load. The rest is reported, and the user decides.
 */
#include "plan/setup/admit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "plan/home.h"
#include "plan/toolchain.h"
#include "policy/difference.h"

#define NODE_EXTENSIONS "js mjs cjs ts mts cts"
#define CODE_EXTENSIONS NODE_EXTENSIONS " sh bash zsh fish py rb pl php lua awk jq jar ps1"
#define PROSE_EXTENSIONS "md mdc markdown"

enum {
    MAX_MOUNTS = 1500, /* in the whole plan */
    MAX_LINKS = 16,
    MAX_PACKAGE_DEPTH = 3,
    MAX_WARNINGS = 10,
};

/* A command may test for a script before it runs it, so a path can be refused and then enter. */
struct lack {
    char *host;
    char *place;
    enum difference_level level;
    char *message;
};

static VEC(struct lack) lacks;

bool admit_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path_name(path), '.');
    autofree char *list = xasprintf(" %s ", extensions);
    autofree char *wanted = xasprintf(" %s ", dot ? dot + 1 : "/");

    return strcasestr(list, wanted) != NULL;
}

bool admit_is_code(const char *path, const struct stat *info)
{
    return S_ISREG(info->st_mode) && (admit_has_extension(path, CODE_EXTENSIONS) ||
                                      ((info->st_mode & S_IXUSR) &&
                                       !admit_has_extension(path, PROSE_EXTENSIONS " json toml")));
}

/* The host's path behind a place in the box, or NULL if the place is in no bind mount. */
static char *source_of(const struct plan *plan, const char *place)
{
    const struct mount *view = plan_covering(plan, place);

    if (!view || view->purpose == FOR_HOME ||
        (view->kind != MOUNT_READ && view->kind != MOUNT_WRITE))
        return NULL;
    return path_join(view->source, path_relative(place, view->target));
}

/* Follows the first symlink on the way to `place`; NULL if there is none. */
static char *follow_link(const struct plan *plan, const char *place)
{
    const struct mount *view = plan_covering(plan, place);
    autofree char *source = source_of(plan, place);
    autowalk struct path_walk walk = path_walk(source ?: "/");
    autofree char *link = view && view->kind == MOUNT_LINK ? xstrdup(view->target) : NULL;
    const char *target = link ? view->source : NULL;

    vec_each (step, &walk.steps) {
        if (!link && view && source && step->target && path_within(step->path, view->source)) {
            link = path_join(view->target, path_relative(step->path, view->source));
            target = step->target;
        }
    }
    if (!link || !path_within(place, link))
        return NULL;
    autofree char *folder = path_parent(link);
    autofree char *reached = exposure_place(plan, folder, target);
    return path_join(reached, path_relative(place, link));
}

char *admit_resolve(const struct plan *plan, const char *place)
{
    char *current = xstrdup(place);

    for (unsigned links = 0; links < MAX_LINKS; links++) {
        char *next = follow_link(plan, current);

        if (!next)
            break;
        free(current);
        current = next;
    }
    return current;
}

static bool is_seen(const struct plan *plan, const struct named_path *named)
{
    autofree char *place = admit_resolve(plan, named->place);
    autofree char *source = source_of(plan, place);
    const struct mount *view = plan_covering(plan, place);

    /* The box may get a version of its own, such as one without credentials. */
    if (view && string_equal(view->target, place) && view->purpose != FOR_LEFT_OUT &&
        view->purpose != FOR_TOOLCHAIN && (view->kind == MOUNT_SEED || view->contents.length > 0))
        return true;
    return string_equal(source, named->walk->path) || home_is_copied(plan, place);
}

/* Whether every box has something of its own there, so that naming it means that. */
static bool is_boxs_own(const struct plan *plan, const char *path)
{
    const struct mount *view = plan_covering(plan, path);

    return string_equal(path, "/") || path_within(path, "/sys") ||
           (view && (view->kind == MOUNT_PROC || view->kind == MOUNT_DEV ||
                     (view->kind == MOUNT_PRIVATE && string_equal(view->target, path))));
}

char *admit_own_entry(const struct plan *plan, const char *path)
{
    vec_each (item, &plan->policy->paths) {
        if (item->kind != PATH_CONFIG || item->folder)
            continue;
        autofree char *real = policy_real_path(plan->policy, item->path);
        const char *spellings[] = {item->path, real};

        for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
            autofree char *folder = exposure_place(plan, spellings[i], "..");

            if (!path_within(path, folder) || path_within(plan->home, folder) ||
                string_equal(path, folder))
                continue;
            const char *rest = path_relative(path, folder);
            return xasprintf("%s/%.*s", folder, (int)strcspn(rest, "/"), rest);
        }
    }
    return NULL;
}

static bool has_secret_name(const char *path, const struct stat *info)
{
    static const char *const any_file[] = {
        "*/.secrets/*", "*/secrets/*", "*/.env",    "*/.env.*",    "*/.*rc",
        "*/.*profile",  "*/.*history", "*/.zshenv", "*/auth.json",
    };
    static const char *const sourced_script[] = {"env.*", "secret*", "credentials.*", "tokens.*"};
    static const char *const data[] = {
        "*secret*", "*token*", "*credential*", "*passw*", "*key",  "*keys", "*key.*",
        "*keys.*",  "id_*",    "*.env",        "*.pem",   "*.p12", "*.pfx", "*service?account*",
    };
    bool is_code = admit_is_code(path, info);
    bool is_sourced = admit_has_extension(path, "sh bash zsh fish") && !(info->st_mode & S_IXUSR);
    bool is_data = !is_code && !admit_has_extension(path, PROSE_EXTENSIONS);
    bool found = false;

    for (size_t i = 0; i < ARRAY_LEN(any_file); i++)
        found |= fnmatch(any_file[i], path, FNM_CASEFOLD) == 0 &&
                 (string_ends_with(any_file[i], "/*") ||
                  fnmatch(path_name(any_file[i]), path_name(path), FNM_CASEFOLD) == 0);
    for (size_t i = 0; is_sourced && i < ARRAY_LEN(sourced_script); i++)
        found |= fnmatch(sourced_script[i], path_name(path), FNM_CASEFOLD) == 0;
    for (size_t i = 0; is_data && i < ARRAY_LEN(data); i++)
        found |= fnmatch(data[i], path_name(path), FNM_CASEFOLD) == 0;
    return found;
}

static bool is_secret(const struct plan *plan, const struct named_path *named)
{
    const struct path_walk *walk = named->walk;

    return has_secret_name(named->host, &walk->info) || has_secret_name(walk->path, &walk->info) ||
           exposure_is_listed(plan, named->host, PATH_TOOLCHAIN_SECRET) ||
           exposure_is_listed(plan, walk->path, PATH_TOOLCHAIN_SECRET);
}

/* Whether the way in which it is named says that it is loaded or run. */
static bool is_used(const struct named_path *named, bool is_own)
{
    bool is_file = S_ISREG(named->walk->info.st_mode);
    bool is_code = admit_is_code(named->host, &named->walk->info);

    if (admit_has_extension(named->host, "db sqlite"))
        return false;
    switch (named->kind) {
    case REFERENCE_PATH:
    case REFERENCE_MODULE:
        return true;
    case REFERENCE_IMPORT:
    case REFERENCE_ARGUMENT:
        return is_file;
    case REFERENCE_IN_CODE:
        return is_code || (is_file && (is_own || named->is_beside));
    case REFERENCE_MENTION:
        return is_own && (is_code || admit_has_extension(named->host, PROSE_EXTENSIONS " txt"));
    case REFERENCE_OUTPUT:
    case REFERENCE_SETTING:
        break;
    }
    return false;
}

/* The folder of the package that a script is a part of, or NULL. */
static char *package_of(const struct plan *plan, const char *script)
{
    const char *modules = strstr(script, "/node_modules/");
    bool is_node = admit_has_extension(script, NODE_EXTENSIONS);
    autofree char *folder = path_parent(script);

    if (modules)
        return xasprintf("%.*s/node_modules", (int)(modules - script), script);
    for (unsigned depth = 0; depth < MAX_PACKAGE_DEPTH && !path_within(plan->home, folder) &&
                             (is_node || admit_has_extension(script, "py"));
         depth++) {
        autofree char *manifest = path_join(folder, is_node ? "package.json" : "pyproject.toml");
        autofree char *inner = take_memory(&folder);

        if (path_exists(manifest))
            return take_memory(&inner);
        folder = path_parent(inner);
    }
    return NULL;
}

static bool is_binary(const struct path_walk *walk)
{
    autoclose int fd = file_open_exact(AT_FDCWD, walk->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    char magic[4];

    return read(fd, magic, sizeof(magic)) == sizeof(magic) &&
           memcmp(magic, "\177ELF", sizeof(magic)) == 0;
}

/* Code gets what it cannot run without: its package, or its folder among the agent's. */
static void mount_surroundings(struct plan *plan, const struct named_path *named, const char *own)
{
    const struct path_walk *walk = named->walk;
    bool is_code = admit_is_code(named->host, &walk->info);
    autofree char *package = is_code ? package_of(plan, walk->path) : NULL;

    if (S_ISDIR(walk->info.st_mode))
        toolchain_add_package(plan, named->host);
    if (package && !path_within(plan->policy->workspace, package))
        toolchain_add_package(plan, package);
    if (is_code && own && !string_equal(own, named->host) && home_is_private(plan, own))
        toolchain_add_package(plan, own);
    if (is_code && is_binary(walk))
        toolchain_add_program(plan, named->host);
}

static bool mount_path(struct plan *plan, const struct named_path *named, const char *own)
{
    size_t first = plan->mounts.count;

    if (first >= MAX_MOUNTS)
        return false;
    if (string_equal(named->host, named->place))
        mount_surroundings(plan, named, own);
    if (!is_seen(plan, named))
        exposure_show(plan, named->host, named->place, FOR_CONFIG, named->origin);
    if (!is_seen(plan, named)) {
        autofree char *place = admit_resolve(plan, named->place);
        exposure_show(plan, named->walk->path, place, FOR_CONFIG, named->origin);
    }
    /* As configuration, it cannot be moved aside by renaming a folder above it. */
    for (struct mount *mount = plan->mounts.items + first;
         mount < plan->mounts.items + plan->mounts.count; mount++) {
        if (mount->kind == MOUNT_READ) {
            mount->purpose = FOR_CONFIG;
            mount->origin = named->origin;
        }
    }
    return is_seen(plan, named);
}

/* Why something that is used stays out, or NULL if nothing speaks against it. */
static const char *objection(const struct named_path *named, bool is_own)
{
    const struct stat *info = &named->walk->info;

    if (named->author == BY_PROJECT)
        return "a project's files bring nothing in";
    if (!host_trusts_walk(named->walk, HOST_CONTAINED, NULL))
        return "a box could have made a link on its way";
    if (named->author == BY_BOX && !host_trusts_reference(named->namer, named->host, NULL))
        return "a box could have written the file that names it";
    if (named->author == BY_THIRD_PARTY && !is_own)
        return "others wrote the file that names it";
    if (named->kind != REFERENCE_PATH && S_ISREG(info->st_mode) && !(info->st_mode & 0044) &&
        !admit_is_code(named->host, info) && !admit_has_extension(named->host, PROSE_EXTENSIONS))
        return "only you may read it";
    return NULL;
}

static void record(const struct named_path *named, enum difference_level level, const char *cause)
{
    autofree char *name = places_abbreviate(named->host, NULL);

    /* One message for each path is enough. */
    vec_each (known, &lacks)
        if (known->level >= level && string_equal(known->host, named->host))
            return;
    vec_push(&lacks,
             (struct lack){
                 xstrdup(named->host), xstrdup(named->place), level,
                 xasprintf("the box lacks %s, which %s %s%s%s", name, named->where,
                           level == DIFFERENCE_STOPS ? "needs to keep the agent in check" : "names",
                           cause ? ": " : "", cause ?: "")});
}

static void report_lack(const struct lack *lack)
{
    static unsigned warnings;
    enum difference_level level = lack->level;
    autotext struct text quoted = {0};

    vec_each (known, difference_list())
        if (known->level >= level && string_equal(known->subject, lack->host))
            return;
    if (level == DIFFERENCE_WARNS && ++warnings > MAX_WARNINGS) {
        difference_add(level, "", error_of("the box lacks more paths that the agent's setup names"),
                       "list them with: agentjail explain");
        level = DIFFERENCE_LISTED;
    }
    text_add_shell(&quoted, lack->host);
    difference_add(level, lack->host, error_of("%s", lack->message),
                   "--ro %s lets it in, and --hide %s goes on without it", quoted.data,
                   quoted.data);
}

void admit_report(const struct plan *plan)
{
    vec_each (lack, &lacks) {
        autowalk struct path_walk walk = path_walk(lack->host);

        if (!is_seen(plan, &(struct named_path){.place = lack->place, .walk = &walk}))
            report_lack(lack);
        free(lack->host);
        free(lack->place);
        free(lack->message);
    }
    release_memory(&lacks.items);
    lacks.count = 0;
}

/* The user may choose to go without a check. A project's file, which needs no trust to hide, may
 * not. */
static void record_hidden(const struct plan *plan, const struct named_path *named, bool is_check)
{
    autofree char *name = places_abbreviate(named->host, NULL);
    enum difference_level level = DIFFERENCE_LISTED;
    bool by_project = false;
    bool by_user = false;

    vec_each (hidden, &plan->hidden)
        if (path_within(named->walk->path, hidden->path) ||
            path_within(named->host, hidden->line->path))
            *(hidden->line->layer == LAYER_PROJECT ? &by_project : &by_user) = true;
    by_project &= !by_user;
    if (is_check && named->namer)
        level = by_project ? DIFFERENCE_STOPS : DIFFERENCE_WARNS;
    else if (is_check && by_project)
        level = DIFFERENCE_WARNS;
    difference_add(level, named->host,
                   error_of("the box lacks %s, which %s names: it is hidden", name, named->where),
                   by_project ? "remove the project's hide line, or confirm it with --hide"
                              : "hide less, if the agent needs it");
}

/* Prose and scripts name many paths in passing. */
static enum difference_level level_of_unused(const struct named_path *named)
{
    const struct stat *info = &named->walk->info;

    if (named->kind == REFERENCE_MENTION || named->kind == REFERENCE_IMPORT)
        return named->author != BY_PROJECT && named->author != BY_THIRD_PARTY &&
                       (admit_is_code(named->host, info) ||
                        admit_has_extension(named->host, PROSE_EXTENSIONS " txt"))
                   ? DIFFERENCE_WARNS
                   : DIFFERENCE_LISTED;
    return named->kind == REFERENCE_IN_CODE && S_ISDIR(info->st_mode) && !named->is_beside
               ? DIFFERENCE_LISTED
               : DIFFERENCE_WARNS;
}

bool admit_is_output(enum reference_kind kind, const char *path)
{
    return kind == REFERENCE_OUTPUT || ((kind == REFERENCE_ARGUMENT || kind == REFERENCE_IN_CODE) &&
                                        admit_has_extension(path, "log jsonl lock pid"));
}

/* A hook that fails as it writes its log does not go on to refuse anything. */
void admit_output(struct plan *plan, const struct named_path *named)
{
    const struct path_walk *walk = named->walk;
    autofree char *place = admit_resolve(plan, named->place);
    autofree char *folder = path_parent(place);
    autofree char *source = source_of(plan, place);
    const struct mount *view = plan_covering(plan, place);

    if (named->author != BY_USER || !path_within(place, plan->home) ||
        plan->mounts.count >= MAX_MOUNTS ||
        (walk->missing ? !string_equal(walk->missing, walk->path) : !S_ISREG(walk->info.st_mode)))
        return;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_PIN && string_equal(mount->target, folder))
            return;
    if (view->purpose == FOR_HOME) {
        if (!string_equal(folder, plan->home))
            plan_add(plan, MOUNT_PIN, FOR_SYSTEM, folder, NULL, named->origin);
    } else if (view->kind == MOUNT_READ && view->purpose == FOR_CONFIG) {
        bool is_log = admit_is_output(REFERENCE_ARGUMENT, place);

        if (is_log && !walk->missing && string_equal(source, walk->path))
            plan_add(plan, MOUNT_SEED, FOR_CONFIG, place, NULL, named->origin);
        else
            difference_add(
                DIFFERENCE_WARNS, named->host,
                error_of("%s writes %s, which is read-only in the box", named->where, named->host),
                "have it write in another folder, such as ~/.cache");
    }
}

bool admit_path(struct plan *plan, const struct named_path *named)
{
    if (is_boxs_own(plan, named->walk->path))
        return false;
    /* A command may run in the home or the agent's folder, of which the box has its own. */
    autofree char *probe = path_join(named->place, "entry");
    autofree char *entry = admit_own_entry(plan, probe);
    if (home_is_private(plan, named->place) &&
        (string_equal(entry, probe) ||
         (named->kind == REFERENCE_PATH && string_equal(named->place, plan->home))))
        return false;
    autofree char *own = admit_own_entry(plan, named->place);
    bool used = is_used(named, own != NULL);
    bool is_check = used && named->guards && named->author != BY_PROJECT;

    if (home_is_hidden(plan, named->place, named->host)) {
        record_hidden(plan, named, is_check);
        return false;
    }
    if (is_seen(plan, named))
        return used;
    if (!used) {
        record(named, level_of_unused(named), NULL);
        return false;
    }
    if (is_secret(plan, named)) {
        record(named, DIFFERENCE_WARNS, "it may hold a credential");
        return false;
    }
    const char *cause = objection(named, own != NULL);
    if (!cause && mount_path(plan, named, own))
        return true;
    record(named, is_check ? DIFFERENCE_STOPS : DIFFERENCE_WARNS, cause);
    return false;
}
