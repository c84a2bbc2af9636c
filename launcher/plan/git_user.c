/* The user's git settings and ignore rules, as the box gets them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "formats/git/git_config.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/protect.h"
#include "scanner/git.h"

#define BOX_FOLDER "/run/git"

enum {
    MAX_RULES_BYTES = 1 << 20,
};

/*
 * A repository's config is read-only, so nothing may need to be recorded there; and no key enters.
 */
static const char box_settings[] = "[push]\n\tdefault = current\n\tgpgSign = false\n"
                                   "\tautoSetupRemote = false\n"
                                   "[branch]\n\tautoSetupMerge = false\n"
                                   "[commit]\n\tgpgSign = false\n"
                                   "[tag]\n\tgpgSign = false\n\tforceSignAnnotated = false\n";

/*
 * The canonical path of a file that may enter the box, or NULL. A link that a box could have made
 * must not bring in a file that the box does not see.
 */
static char *admit(const struct plan *plan, const char *path)
{
    autowalk struct path_walk walk = path_walk(path);

    if (walk.missing || protect_hides(plan, walk.path))
        return NULL;
    if (plan_shows(plan, walk.path) || host_trusts_walk(&walk, HOST_CONTAINED, NULL))
        return take_memory(&walk.path);
    host_report_skipped(path, HOST_CONTAINED);
    return NULL;
}

/* Nor must a setting that a box could have written. */
static bool may_name(const struct plan *plan, const struct git_config *config, const char *key,
                     const char *path)
{
    struct error error;

    vec_each (file, &config->files) {
        autoconfig struct git_config alone = {0};

        if (plan_shows(plan, path) || host_trusts_reference(*file, path, &error))
            continue;
        git_config_load(&alone, *file, git_config_only_first, NULL);
        if (string_equal(git_config_get(&alone, key), git_config_get(config, key))) {
            report_because(&error, "git's %s is not used", key);
            return false;
        }
    }
    return true;
}

/* As in git, a final slash means "and all beneath". */
static bool matches_prefix(const char *start, const char *pattern, const char *path, bool any_case)
{
    autofree char *whole =
        xasprintf("%s%s%s", start, pattern, string_ends_with(pattern, "/") ? "**" : "");

    return git_glob(whole, path, any_case);
}

static bool folder_matches(const char *pattern, const char *from, const char *folder, bool any_case)
{
    if (*pattern == '/')
        return matches_prefix("", pattern, folder, any_case);
    if (!string_after(pattern, "~/") && !string_after(pattern, "./"))
        return matches_prefix("**/", pattern, folder, any_case);
    autofree char *file = path_canonical(from);
    autofree char *beside = path_parent(file);
    return matches_prefix(*pattern == '~' ? places_real_home() : beside, pattern + 1, folder,
                          any_case);
}

/* git also tries the folder as the shell spells it. */
static bool repository_matches(const char *pattern, const char *from, const char *folder,
                               bool any_case)
{
    const char *current = getenv("PWD");
    autofree char *spelled = path_join(current ? current : "/", ".git");
    autofree char *real = path_canonical(spelled);

    return folder_matches(pattern, from, folder, any_case) ||
           (string_equal(real, folder) && folder_matches(pattern, from, spelled, any_case));
}

static bool branch_matches(const char *pattern, const char *folder)
{
    autofree char *path = path_join(folder, "HEAD");
    autotext struct text head = {0};
    const char *branch = host_read(path, HOST_CONTAINED, 4096, &head)
                             ? string_after(string_trim(head.data), "ref: refs/heads/")
                             : NULL;

    return branch && matches_prefix("", pattern, branch, false);
}

static bool remote_matches(const char *pattern, const char *folder)
{
    autofree char *repository = git_main_folder(folder);
    autofree char *path = path_join(repository ? repository : folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, path, NULL, NULL);
    vec_each (setting, &config.settings)
        if (setting->value && fnmatch("remote.*.url", setting->key, 0) == 0 &&
            git_glob(pattern, setting->value, false))
            return true;
    return false;
}

/* Conditions are judged once, for the workspace's repository or the one that `git init` makes. */
static bool condition_holds(const struct plan *plan, const char *condition, const char *from)
{
    autofree char *found = git_folder_of(plan->policy->workspace);
    autofree char *folder = path_join(plan->policy->workspace, found ? found : ".git");
    const char *pattern;

    if ((pattern = string_after(condition, "gitdir:")))
        return repository_matches(pattern, from, folder, false);
    if ((pattern = string_after(condition, "gitdir/i:")))
        return repository_matches(pattern, from, folder, true);
    if ((pattern = string_after(condition, "onbranch:")))
        return branch_matches(pattern, folder);
    pattern = string_after(condition, "hasconfig:remote.*.url:");
    return pattern && remote_matches(pattern, folder);
}

static bool applies(const char *path, const char *condition, const char *from, const void *context)
{
    autofree char *real =
        !condition || condition_holds(context, condition, from) ? admit(context, path) : NULL;

    return real != NULL;
}

static bool is_passed(const struct policy *policy, const struct git_setting *setting)
{
    vec_each (pattern, &policy->git_settings)
        if (fnmatch(*pattern, setting->key, FNM_CASEFOLD) == 0)
            return !git_setting_has_credential(setting);
    return false;
}

static void seed(struct plan *plan, const char *target, struct text *contents)
{
    plan_add(plan, MOUNT_SEED, FOR_CONFIG, target, NULL, NULL)->contents = *contents;
    *contents = (struct text){0};
}

/*
 * Copies the file of rules that `key` names, followed by `more`, and points the box's `key` at it.
 */
static void pass_rules(struct plan *plan, const struct git_config *config, const char *key,
                       const char *name, const strings *more, struct text *settings)
{
    const char *value = git_config_get(config, key);
    autofree char *usual = xasprintf("$XDG_CONFIG_HOME/git/%s", name);
    autofree char *path =
        value ? git_config_path(value, plan->policy->workspace) : places_expand(usual, "/");
    autofree char *real = path ? admit(plan, path) : NULL;
    autotext struct text rules = {0};

    if (real && (!value || may_name(plan, config, key, real)) &&
        !file_read_exact(AT_FDCWD, real, MAX_RULES_BYTES, &rules))
        text_clear(&rules);
    if (rules.length > 0)
        text_add(&rules, "\n");
    vec_each (pattern, more)
        text_printf(&rules, "%s\n", *pattern);
    if (rules.length == 0)
        return;
    autofree char *target = path_join(BOX_FOLDER, name);
    text_printf(settings, "[core]\n\t%s = %s\n", strchr(key, '.') + 1, target);
    seed(plan, target, &rules);
}

static bool is_private(const struct plan *plan, const char *path)
{
    const struct mount *cover = plan_covering(plan, path);

    return cover && (cover->kind == MOUNT_PRIVATE || cover->purpose == FOR_HOME);
}

void git_plan_user(struct plan *plan)
{
    autofree char *usual = path_join(plan->home, ".gitconfig");
    autoconfig struct git_config config = {0};
    autotext struct text settings = {0};
    const char *previous = NULL;

    if (!is_private(plan, BOX_FOLDER))
        return;
    git_config_load_user(&config, applies, plan);
    text_add(&settings,
             "# agentjail writes this file at each start, from your own git settings.\n");
    vec_each (setting, &config.settings) {
        if (is_passed(plan->policy, setting)) {
            git_config_format(&settings, setting, previous);
            previous = setting->key;
        }
    }
    /* If the user shows the real file, it counts whole, and the box's own goes elsewhere. */
    bool displaced = !is_private(plan, usual);
    if (displaced && !protect_hides(plan, usual))
        text_add(&settings, "[include]\n\tpath = ~/.gitconfig\n");
    text_add(&settings, box_settings);
    pass_rules(plan, &config, "core.excludesfile", "ignore", &plan->excludes, &settings);
    pass_rules(plan, &config, "core.attributesfile", "attributes", &(strings){0}, &settings);
    seed(plan, displaced ? BOX_FOLDER "/config" : usual, &settings);
    if (displaced && !plan_get(plan, "GIT_CONFIG_GLOBAL"))
        plan_set(plan, "GIT_CONFIG_GLOBAL", BOX_FOLDER "/config", NULL);
}
