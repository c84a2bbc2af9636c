/* Reads the user's git settings and rules for the box. agentjail decides which files may enter. */
#include "scanner/git_user.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/git_load.h"
#include "scanner/git_repository.h"
#include "scanner/reply.h"
#include "scanner/scope.h"

enum {
    MAX_RULES_BYTES = 1 << 20,
};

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
    return matches_prefix(*pattern == '~' ? scope_get(SCOPE_REAL_HOME) : beside, pattern + 1,
                          folder, any_case);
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
    const char *branch = file_read_exact(AT_FDCWD, path, 4096, &head)
                             ? string_after(string_trim(head.data), "ref: refs/heads/")
                             : NULL;

    return branch && matches_prefix("", pattern, branch, false);
}

static bool remote_matches(const char *pattern, const char *folder)
{
    autofree char *repository = git_main_folder(folder);
    autofree char *path = path_join(repository ? repository : folder, "config");
    autoconfig struct git_config config = {0};

    git_config_load(&config, path, NULL);
    vec_each (setting, &config.settings)
        if (setting->value && fnmatch("remote.*.url", setting->key, 0) == 0 &&
            git_glob(pattern, setting->value, false))
            return true;
    return false;
}

/* Conditions are judged once, for the workspace's repository or the one that `git init` makes. */
static bool condition_holds(const char *condition, const char *from)
{
    autofree char *found = git_folder_of(scope.workspace);
    autofree char *folder = path_join(scope.workspace, found ? found : ".git");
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

/* The canonical path of a file that may enter the box, or NULL. */
static char *admit(const char *path)
{
    return path && path_exists(path)
               ? reply_ask(&(struct scanner_question){.kind = ASK_ADMIT, .subject = path})
               : NULL;
}

static bool applies(const char *path, const char *condition, const char *from)
{
    autofree char *real = !condition || condition_holds(condition, from) ? admit(path) : NULL;

    return real != NULL;
}

/* Asks about each file that gives `key` the value that counts. */
static bool may_name(const struct git_config *config, const char *key, const char *path)
{
    vec_each (file, &config->files) {
        autoconfig struct git_config alone = {0};

        git_config_load(&alone, *file, git_config_only_first);
        if (!string_equal(git_config_get(&alone, key), git_config_get(config, key)))
            continue;
        autofree char *answer =
            reply_ask(&(struct scanner_question){ASK_MAY_NAME, path, *file, key});
        if (!answer)
            return false;
    }
    return true;
}

/* Reads the file of rules that `key` names, or else the usual one called `name`. */
static void read_rules(const struct git_config *config, const char *key, const char *name,
                       struct text *rules)
{
    const char *value = git_config_get(config, key);
    autofree char *path = value ? git_config_path(value, scope.workspace) : git_user_file(name);
    autofree char *real = admit(path);

    if (real && (!value || may_name(config, key, real)) &&
        !file_read_exact(AT_FDCWD, real, MAX_RULES_BYTES, rules))
        text_clear(rules);
}

static bool is_passed(const struct git_setting *setting)
{
    vec_each (pattern, &scope.items[SCOPE_GIT_SETTING])
        if (fnmatch(*pattern, setting->key, FNM_CASEFOLD) == 0)
            return !git_setting_has_credential(setting);
    return false;
}

void git_user_send(void)
{
    autoconfig struct git_config config = {0};
    autotext struct text settings = {0};
    autotext struct text ignore = {0};
    autotext struct text attributes = {0};
    const char *previous = NULL;

    git_config_load_user(&config, applies);
    vec_each (setting, &config.settings) {
        if (is_passed(setting)) {
            git_config_format(&settings, setting, previous);
            previous = setting->key;
        }
    }
    read_rules(&config, "core.excludesfile", "ignore", &ignore);
    read_rules(&config, "core.attributesfile", "attributes", &attributes);
    reply_add(&git_user_record, &(struct git_user){settings, ignore, attributes});
}
