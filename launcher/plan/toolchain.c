/* SPDX-License-Identifier: MIT */
/*
 * A tool is a folder on PATH, or a program that the command or a link in such a folder leads to.
 * The policy's `toolchain` lines say what else each needs: a path that starts with ".." is taken
 * from the tool, and any other is shown when a tool lies in it, or in its condition. The lines are
 * matched by spelling first, so those for toolchains that the user lacks cost no system call.
 */
#include "plan/toolchain.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/shim.h"
#include "plan/exposure.h"
#include "plan/protect.h"
#include "plan/system.h"

enum {
    MAX_LINKS = 512,         /* read in all folders together */
    MAX_PROGRAMS = 128,      /* that those links may add */
    MAX_SYSTEM_LINKS = 4096, /* read in one system folder */
    MAX_INTERPRETERS = 4,
    MAX_PACKAGE_DEPTH = 3,
    MAX_NAMED = 3, /* in one message */
    SHEBANG_SIZE = 256,
};

struct search {
    struct plan *plan;
    strings path;    /* the absolute entries of PATH */
    strings reached; /* every tool, as spelled and as resolved */
    strings tools;   /* those that the ".." lines were applied to */
    strings folders; /* those whose links are to be followed */
    strings planted; /* tools behind a link that an earlier box could have made */
    strings system;  /* the folders on PATH that are a part of the system */
    char *script;    /* a command that an earlier box could have written, or NULL */
    strings needed;  /* its interpreter and its package */
    unsigned links;
    unsigned programs;
};

static bool is_relative(const char *path)
{
    return *path != '/';
}

static bool remember(strings *list, const char *path)
{
    if (strings_contain(list, path))
        return false;
    vec_push(list, xstrdup(path));
    return true;
}

static bool show(struct search *search, const char *path, const char *origin)
{
    return plan_shows(search->plan, path) ||
           exposure_show(search->plan, path, path, FOR_TOOLCHAIN, origin);
}

/* Shows the listed toolchain that `path` lies in, and says whether there is one. */
static bool show_enclosing(struct search *search, const char *path)
{
    vec_each (rule, &search->plan->policy->paths) {
        if (rule->kind != PATH_TOOLCHAIN || rule->condition || is_relative(rule->path))
            continue;
        autofree char *root = exposure_place(search->plan, "/", rule->path);
        if (path_within(path, root) && show(search, root, rule->origin))
            return true;
    }
    return false;
}

static void show_surroundings(struct search *search, const char *tool)
{
    autofree char *prefix = path_parent(tool);

    /* What lies beside ~/bin is the user's own. */
    if (!remember(&search->tools, tool) || path_within(search->plan->home, prefix))
        return;
    vec_each (rule, &search->plan->policy->paths) {
        if (rule->kind != PATH_TOOLCHAIN ||
            !is_relative(rule->condition ? rule->condition : rule->path))
            continue;
        autofree char *path = exposure_place(search->plan, tool, rule->path);
        autofree char *sign =
            rule->condition ? exposure_place(search->plan, tool, rule->condition) : NULL;
        if (!plan_shows(search->plan, path) && (!sign || path_exists(sign)))
            show(search, path, rule->origin);
    }
}

/* Node finds a package's dependencies in any node_modules above it. */
static bool show_modules(struct search *search, const char *path)
{
    static const char name[] = "/node_modules/";
    const char *found = strstr(path, name);

    if (!found)
        return false;
    autofree char *modules = xstrndup(path, (size_t)(found - path) + strlen(name) - 1);
    return show(search, modules, NULL);
}

/* Whether a folder is named as an unpacked release is, such as "zig-0.13.0". */
static bool is_release(const char *folder)
{
    for (const char *at = path_name(folder); at[0] && at[1]; at++)
        if (isdigit((unsigned char)at[0]) && at[1] == '.' && isdigit((unsigned char)at[2]))
            return true;
    return false;
}

/* A CI runner's own folder may be on PATH. It holds the runner's keys, and is no toolchain. */
static bool is_around_the_job(const struct plan *plan, const char *folder)
{
    return system_is_left_out(plan, folder) && path_within(plan->policy->workspace, folder);
}

static void add_folder(struct search *search, const char *folder)
{
    if (show_enclosing(search, folder)) {
        remember(&search->tools, folder);
    } else if (!show_modules(search, folder)) {
        show_surroundings(search, folder);
        if (!is_around_the_job(search->plan, folder) && show(search, folder, NULL))
            remember(&search->folders, folder);
    }
}

static void add_package(struct search *search, const char *program)
{
    autofree char *folder = path_parent(program);

    if (string_equal(path_name(folder), "bin"))
        add_folder(search, folder);
    else if (!show_enclosing(search, program) && !show_modules(search, program) &&
             !(is_release(folder) && show(search, folder, NULL)))
        show_surroundings(search, program);
}

/* Whether a box could have made a link that leads out. The user hears of one in another project. */
static bool is_planted(struct search *search, const char *path, const struct path_walk *walk)
{
    const char *link = host_planted_link(walk);

    if (!link || host_trusts_walk(walk, HOST_CONTAINED, NULL))
        return false;
    if (!host_box_writes(link))
        remember(&search->planted, path);
    return true;
}

/* This comes last, since a listed toolchain often shows what such a link leads to. */
static void report_planted(const struct search *search)
{
    vec_each (path, &search->planted) {
        autofree char *real = path_canonical(*path);

        if (!plan_shows(search->plan, real))
            host_report_skipped(*path, HOST_CONTAINED);
    }
}

/* The folder is in view, but its libraries may be left out, and secrets may lie beside it. */
static void add_system_folder(struct search *search, const char *folder)
{
    autofree char *prefix = path_parent(folder);

    remember(&search->system, folder);
    if (!string_equal(prefix, "/usr") && system_leaves_out_part(search->plan, prefix))
        show_surroundings(search, folder);
    if (!path_within(folder, "/usr"))
        remember(&search->tools, folder);
}

/*
 * Shows a program or a folder of programs, what it needs, and the links on the way to it. Returns
 * its canonical path, which the caller owns, or NULL if it is missing or may not be shown.
 */
static char *add_tool(struct search *search, const char *path, mode_t type)
{
    struct plan *plan = search->plan;

    if (exposure_is_listed(plan, path, PATH_TOOLCHAIN_SECRET))
        return NULL;
    autowalk struct path_walk walk = path_walk(path);
    if (walk.missing || (walk.info.st_mode & S_IFMT) != type || !(walk.info.st_mode & 0111) ||
        is_planted(search, path, &walk) || !exposure_allows(plan, &walk))
        return NULL;
    remember(&search->reached, path);
    remember(&search->reached, walk.path);

    const struct mount *covering = plan_covering(plan, walk.path);
    if (!plan_shows(plan, walk.path) || (type == S_IFDIR && covering->purpose == FOR_TOOLCHAIN)) {
        show_enclosing(search, path);
        (type == S_IFDIR ? add_folder : add_package)(search, walk.path);
    } else if (type == S_IFDIR && covering->purpose == FOR_SYSTEM) {
        add_system_folder(search, walk.path);
    }
    if ((!string_equal(path, walk.path) || !plan_shows(plan, path)) &&
        !is_around_the_job(plan, walk.path))
        exposure_show(plan, path, path, FOR_TOOLCHAIN, NULL);
    return take_memory(&walk.path);
}

static void follow_links(struct search *search, const char *folder)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);

    for (struct dirent *entry; listing && search->links < MAX_LINKS &&
                               search->programs < MAX_PROGRAMS &&
                               (entry = file_next_entry(listing));) {
        if (entry->d_type != DT_LNK)
            continue;
        search->links++;
        autofree char *target =
            exposure_link_place(search->plan, dirfd(listing), folder, entry->d_name);
        if (target && !plan_shows(search->plan, target)) {
            autofree char *link = path_join(folder, entry->d_name);
            autowalk struct path_walk walk = path_walk(link);

            search->programs++;
            if (!walk.missing && !is_planted(search, link, &walk))
                free(add_tool(search, target, S_IFREG));
        }
    }
}

/*
 * The distribution's own folders have hundreds of links, which take milliseconds to follow. That is
 * worth it only if something that looks like an installed program is still left out.
 */
static bool may_link_to_left_out(const struct plan *plan, const char *folder)
{
    bool is_large = string_equal(folder, "/usr/bin") || string_equal(folder, "/usr/sbin");

    vec_each (mount, &plan->mounts) {
        if (mount->purpose != FOR_LEFT_OUT)
            continue;
        autofree char *bin = path_join(mount->target, "bin");
        if (!is_large || (!path_within(plan->policy->workspace, mount->target) &&
                          !plan_shows(plan, bin) && path_exists(bin)))
            return true;
    }
    return false;
}

/* A link in /usr/bin may lead, through /etc/alternatives, to a program that is left out. */
static void follow_system_links(struct search *search, const char *folder)
{
    autodir DIR *listing = file_open_folder(AT_FDCWD, folder);
    unsigned links = 0;

    for (struct dirent *entry;
         listing && links < MAX_SYSTEM_LINKS && (entry = file_next_entry(listing));) {
        if (entry->d_type != DT_LNK)
            continue;
        links++;
        autofree char *target =
            exposure_link_place(search->plan, dirfd(listing), folder, entry->d_name);
        /* A neighbour gets its own turn. */
        if (!target || (path_within(target, folder) && !strchr(path_relative(target, folder), '/')))
            continue;
        autofree char *real = path_canonical(target);
        autofree char *link = path_join(folder, entry->d_name);
        if (system_is_left_out(search->plan, real) || system_is_left_out(search->plan, target))
            free(add_tool(search, link, S_IFREG));
    }
}

/* The file that exec would run for `name`, or NULL. */
static char *find_program(const struct search *search, const char *name)
{
    if (strchr(name, '/'))
        return exposure_place(search->plan, search->plan->policy->folder, name);
    vec_each (folder, &search->path) {
        autofree char *path = path_join(*folder, name);
        struct stat info;

        if (!path_stalls(path) && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            (info.st_mode & 0111))
            return take_memory(&path);
    }
    return NULL;
}

/* The interpreter that a script names, or NULL. One that `env` looks up is on PATH already. */
static char *read_interpreter(const char *program)
{
    char line[SHEBANG_SIZE] = {0};
    autoclose int fd = file_open_exact(AT_FDCWD, program, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0 || !string_after(line, "#!"))
        return NULL;
    const char *name = line + 2 + strspn(line + 2, " \t");
    return *name == '/' ? xstrndup(name, strcspn(name, " \t\r\n")) : NULL;
}

/* The folder of a script that is run from its source through `link`, as after `npm link`. */
static char *source_package(const struct plan *plan, const char *link, const char *script)
{
    autofree char *folder = path_parent(script);

    if (plan_covering(plan, script)->purpose != FOR_TOOLCHAIN || strstr(script, "/node_modules/") ||
        string_equal(link, script))
        return NULL;
    for (unsigned depth = 0; depth < MAX_PACKAGE_DEPTH; depth++) {
        autofree char *manifest = path_join(folder, "package.json");
        autofree char *inner = take_memory(&folder);

        if (path_exists(manifest))
            return take_memory(&inner);
        folder = path_parent(inner);
    }
    return NULL;
}

/* A box may have written a script in any workspace, so nothing is shown on that script's word. */
static void withhold(struct search *search, const char *script, const char *needed)
{
    if (needed) {
        search->script = search->script ?: xstrdup(script);
        vec_push(&search->needed, path_canonical(needed));
    }
}

static void add_command(struct search *search, const char *command)
{
    autofree char *path = command ? xstrdup(command) : NULL;

    for (unsigned depth = 0; path && depth <= MAX_INTERPRETERS; depth++) {
        autofree char *program = add_tool(search, path, S_IFREG);
        if (!program || !plan_covering(search->plan, program) || host_box_writes(program))
            return;
        autofree char *interpreter = read_interpreter(program);
        autofree char *package = interpreter ? source_package(search->plan, path, program) : NULL;

        if (!host_trusts(program, HOST_TRUSTED, NULL)) {
            withhold(search, program, interpreter);
            withhold(search, program, package);
            return;
        }
        if (depth == 0 && string_equal(interpreter, "/bin/sh") && shim_is_at(program)) {
            autofree char *real = shim_search(path_name(path), false);
            if (real && !shim_is_at(real))
                add_command(search, real);
        }
        if (package) {
            autofree char *manifest = path_join(package, "package.json");
            show(search, package, NULL);
            remember(&search->tools, manifest);
        }
        free(path);
        path = interpreter ? exposure_place(search->plan, "/", interpreter) : NULL;
    }
}

static void report_withheld(const struct search *search)
{
    vec_each (path, &search->needed) {
        autotext struct text quoted = {0};

        if (plan_shows(search->plan, *path) || !path_exists(*path))
            continue;
        text_add_shell(&quoted, *path);
        report_with_fix(error_of("%s may need %s, which is not shown, as a box could have written "
                                 "that script",
                                 search->script, *path),
                        "if it does, use --ro %s", quoted.data);
    }
}

static void add_companions(struct search *search)
{
    vec_each (rule, &search->plan->policy->paths) {
        if (rule->kind != PATH_TOOLCHAIN || !rule->condition || is_relative(rule->condition))
            continue;
        autofree char *condition = exposure_place(search->plan, "/", rule->condition);
        vec_each (tool, &search->reached) {
            if (path_within(*tool, condition)) {
                autofree char *path = exposure_place(search->plan, *tool, rule->path);
                show(search, path, rule->origin);
                break;
            }
        }
    }
}

/* Whether the box sees a host folder there though the user never named it. */
static bool is_unasked(const struct mount *mount)
{
    return mount->kind == MOUNT_READ &&
           (mount->purpose == FOR_TOOLCHAIN || mount->purpose == FOR_SYSTEM);
}

/* Goes by spelling, so that a secret beside no toolchain of this box costs no system call. */
static bool may_be_shown(const struct plan *plan, const char *path)
{
    vec_each (mount, &plan->mounts)
        if (is_unasked(mount) ? path_within(path, mount->target) || path_within(path, mount->source)
                              : mount->kind == MOUNT_LINK && path_within(path, mount->target))
            return true;
    return false;
}

static bool starts_as_json(const char *path)
{
    autoclose int fd = file_open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    char first;

    return fd >= 0 && read(fd, &first, 1) == 1 && first == '{';
}

/* Covers `path` in each view of it, whether that is at its own place or at a link's. */
static void cover(struct plan *plan, const char *path, const char *origin)
{
    autowalk struct path_walk walk = path_walk(path);

    for (size_t i = 0, count = plan->mounts.count; !walk.missing && i < count; i++) {
        const struct mount *view = &plan->mounts.items[i];

        if (!is_unasked(view) || !path_within(walk.path, view->source))
            continue;
        autofree char *place = path_join(view->target, path_relative(walk.path, view->source));
        if (plan_covering(plan, place) != view)
            continue;
        struct mount *mount =
            plan_add(plan, S_ISDIR(walk.info.st_mode) ? MOUNT_PRIVATE : MOUNT_TEXT, FOR_TOOLCHAIN,
                     place, NULL, origin);
        /* An empty file is no JSON, and its tool would stop at it. */
        if (S_ISREG(walk.info.st_mode) && starts_as_json(walk.path))
            text_add(&mount->contents, "{}\n");
    }
}

/* A component with a star is a pattern, such as for each version. `from` bytes are plain text. */
static void cover_matches(struct plan *plan, const char *pattern, size_t from, const char *origin)
{
    const char *star = strchr(pattern + from, '*');

    if (!star) {
        if (may_be_shown(plan, pattern))
            cover(plan, pattern, origin);
        return;
    }
    const char *slash = memrchr(pattern, '/', (size_t)(star - pattern));
    const char *rest = strchrnul(star, '/');
    autofree char *folder = xstrndup(pattern, (size_t)(slash - pattern));
    autofree char *name = xstrndup(slash + 1, (size_t)(rest - slash - 1));
    autodir DIR *listing = may_be_shown(plan, folder) ? host_list(folder, HOST_ANY) : NULL;
    for (struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *path = xasprintf("%s/%s%s", folder, entry->d_name, rest);

        if (fnmatch(name, entry->d_name, 0) == 0)
            cover_matches(plan, path, strlen(path) - strlen(rest), origin);
    }
}

static void cover_secrets(struct search *search)
{
    vec_each (rule, &search->plan->policy->paths) {
        if (rule->kind != PATH_TOOLCHAIN_SECRET)
            continue;
        for (size_t i = 0; i < (is_relative(rule->path) ? search->tools.count : 1); i++) {
            const char *base = is_relative(rule->path) ? search->tools.items[i] : "/";
            autofree char *path = exposure_place(search->plan, base, rule->path);

            /* A star in the name of the home or of a tool's folder stands for itself. */
            size_t plain = 0;
            for (const char *known = is_relative(rule->path) ? base : search->plan->home;
                 known[plain] && known[plain] == path[plain];)
                plain++;
            cover_matches(search->plan, path, plain, rule->origin);
        }
    }
}

static void finish(struct search *search)
{
    add_companions(search);
    cover_secrets(search);
    report_planted(search);
    report_withheld(search);

    free(search->script);
    strings_free(&search->needed);
    strings_free(&search->planted);
    strings_free(&search->path);
    strings_free(&search->reached);
    strings_free(&search->tools);
    strings_free(&search->folders);
    strings_free(&search->system);
}

void toolchain_plan(struct plan *plan)
{
    struct search search = {.plan = plan};
    const char *variable = plan_get(plan, "PATH");
    autofree char *entries = xstrdup(variable ? variable : "");

    for (char *rest = entries, *entry; (entry = strsep(&rest, ":"));) {
        autofree char *folder = is_relative(entry) ? NULL : exposure_place(plan, "/", entry);

        if (folder && remember(&search.path, folder))
            free(add_tool(&search, folder, S_IFDIR));
    }
    if (plan->policy->command) {
        plan->program = find_program(&search, *plan->policy->command);
        add_command(&search, plan->program);
    }
    for (size_t i = 0; i < search.system.count; i++)
        if (may_link_to_left_out(plan, search.system.items[i]))
            follow_system_links(&search, search.system.items[i]);
    /* The list grows, and may move, as links lead to more folders. */
    for (size_t i = 0; i < search.folders.count; i++)
        follow_links(&search, search.folders.items[i]);
    finish(&search);
}

void toolchain_add_program(struct plan *plan, const char *program)
{
    struct search search = {.plan = plan};
    autofree char *folder = path_parent(program);

    /* A virtual environment's python is only a link to the system's. */
    if (string_equal(path_name(folder), "bin"))
        free(add_tool(&search, folder, S_IFDIR));
    add_command(&search, program);
    finish(&search);
}

void toolchain_add_package(struct plan *plan, const char *folder)
{
    struct search search = {.plan = plan};

    if (!plan_shows(plan, folder) && show(&search, folder, NULL)) {
        vec_push(&search.tools, path_join(folder, "package.json"));
        finish(&search);
    }
}

void toolchain_check_command(const struct plan *plan)
{
    autowalk struct path_walk walk = path_walk(plan->program ?: "/");
    const struct protection *protection = protect_covering(plan, walk.path);
    bool covered = protection && protection->kind == PROTECT_HIDE;

    if (walk.missing || !S_ISREG(walk.info.st_mode) || (plan_shows(plan, walk.path) && !covered))
        return;
    autofree char *name = string_escaped(walk.path);
    if (protect_hides(plan, walk.path))
        report_with_fix(error_of("%s is hidden from the box", name),
                        "hide less, or install it elsewhere");
    else if (system_is_left_out(plan, walk.path))
        report_with_fix(
            error_of("%s is left out of the box, as a file of yours in a system folder", name),
            "--ro %s", name);
}

void toolchain_explain_status(const struct plan *plan, int status)
{
    autotext struct text names = {0};
    unsigned count = 0;

    if (status != EXIT_NOT_FOUND && status != EXIT_CANNOT_EXECUTE)
        return;
    vec_each (mount, &plan->mounts) {
        if (mount->purpose != FOR_LEFT_OUT || count++ >= MAX_NAMED)
            continue;
        text_add(&names, names.length ? ", " : "");
        text_add_escaped(&names, mount->target);
    }
    if (count > 0)
        report_with_fix(error_of("the box does not see what is yours in system folders: %s%s",
                                 names.data, count > MAX_NAMED ? " and more" : ""),
                        "if the missing program is there, put its folder on PATH or use --ro");
}
