/* SPDX-License-Identifier: MIT */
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
#include "scanner/git_signing.h"
#include "scanner/reply.h"
#include "scanner/scope.h"

enum {
    MAX_RULES_BYTES = 1 << 20,
    MAX_LEFT_OUT = 40,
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

/* The canonical path of a file that may enter the box, or NULL. */
static char *admit(const char *path, const char *condition)
{
    return path && path_exists(path)
               ? reply_ask(&(struct scanner_question){ASK_ADMIT, path, NULL, condition})
               : NULL;
}

/*
 * Conditions are judged once. Those on the git folder are judged here, so that they also hold for
 * the repository that `git init` makes. Versions of git differ in the rest, so git is asked.
 */
static bool applies(const char *path, const char *condition, const char *from)
{
    const char *any_case = condition ? string_after(condition, "gitdir/i:") : NULL;
    const char *pattern = condition ? string_after(condition, "gitdir:") ?: any_case : NULL;
    autofree char *found = pattern ? git_folder_of(scope.workspace) : NULL;
    autofree char *folder = path_join(scope.workspace, found ?: ".git");

    if (pattern && !repository_matches(pattern, from, folder, any_case != NULL))
        return false;
    autofree char *real = admit(path, pattern ? NULL : condition);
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

/* Reads the file at `path`, which `key` names unless it is NULL. */
static bool read_file(const struct git_config *config, const char *key, const char *path,
                      struct text *out)
{
    autofree char *real = admit(path, NULL);

    if (real && (!key || may_name(config, key, real)) &&
        file_read_exact(AT_FDCWD, real, MAX_RULES_BYTES, out))
        return true;
    text_free(out);
    return false;
}

static bool read_named(const struct git_config *config, const char *key, struct text *out)
{
    autofree char *path = git_config_path(git_config_get(config, key), scope.workspace);

    return read_file(config, key, path, out);
}

/* Reads the file of rules that `key` names, or else the usual one called `name`. */
static void read_rules(const struct git_config *config, const char *key, const char *name,
                       struct text *rules)
{
    autofree char *usual = git_user_file(name);

    if (git_config_get(config, key))
        read_named(config, key, rules);
    else
        read_file(config, NULL, usual, rules);
}

static bool is_passed(const struct git_setting *setting)
{
    vec_each (pattern, &scope.items[SCOPE_GIT_SETTING])
        if (fnmatch(*pattern, setting->key, FNM_CASEFOLD) == 0)
            return !git_setting_has_credential(setting);
    return false;
}

/* The repository's own settings count here, and are read only if the user may be signing. */
static void find_signing(const struct git_config *own, const struct git_config *variables,
                         struct git_user *user)
{
    autoconfig struct git_config all = {0};

    if (scope.items[SCOPE_SSH_AGENT].count == 0 && !git_signing_is_default(own) &&
        !git_signing_is_default(variables))
        return;
    autofree char *folder = git_folder_of(scope.workspace);
    autofree char *repository = folder ? git_main_folder(folder) : NULL;
    autofree char *path = folder ? path_join(repository ?: folder, "config") : NULL;

    git_config_load_user(&all, applies);
    git_config_load(&all, path, applies);
    git_config_load_variables(&all, applies);
    git_signing_find(&all, read_named, user);
}

/* Whether it enters the box. If not, its name is added to `left_out`, unless others see to it. */
static bool enters(const struct git_setting *setting, const struct git_user *user,
                   strings *left_out)
{
    static const char *const handled[] = {
        "include*", "core.excludesfile", "core.attributesfile", "core.hookspath",
        "gpg.*",    "user.signingkey",
    };

    if (git_signing_needs(setting->key))
        return user->signing == GIT_SIGNING_WORKS;
    if (is_passed(setting))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(handled); i++)
        if (fnmatch(handled[i], setting->key, 0) == 0)
            return false;
    autofree char *name = git_setting_name(setting);
    if (left_out->count < MAX_LEFT_OUT && !strings_contain(left_out, name))
        vec_push(left_out, take_memory(&name));
    return false;
}

/* git takes only single quotes here. */
static void add_parameter(struct text *parameters, const struct git_setting *setting)
{
    autofree char *word = xasprintf("%s=%s", setting->key, setting->value ?: "true");

    text_add(parameters, "'");
    for (const char *at = word; *at; at++)
        text_add_bytes(parameters, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    text_add(parameters, "' ");
}

void git_user_send(void)
{
    autoconfig struct git_config config = {0};
    autoconfig struct git_config variables = {0};
    __attribute__((cleanup(strings_free))) strings left_out = {0};
    autotext struct text parameters = {0};
    autotext struct text names = {0};
    struct git_user user = {0};
    const char *previous = NULL;

    git_config_load_user(&config, applies);
    git_config_load_variables(&variables, applies);
    find_signing(&config, &variables, &user);
    vec_each (setting, &config.settings) {
        if (enters(setting, &user, &left_out)) {
            git_config_format(&user.settings, setting, previous);
            previous = setting->key;
        }
    }
    vec_each (setting, &variables.settings)
        if (!strchr(setting->key, '=') && enters(setting, &user, &left_out))
            add_parameter(&parameters, setting);
    vec_each (name, &left_out)
        text_printf(&names, "%s%s", names.length > 0 ? ", " : "", *name);
    read_rules(&config, "core.excludesfile", "ignore", &user.ignore);
    read_rules(&config, "core.attributesfile", "attributes", &user.attributes);
    const char *hooks = git_config_get(&config, "core.hookspath");
    autofree char *expanded = hooks && strchr("~%:", *hooks) ? git_config_path(hooks, "/") : NULL;

    user.parameters = parameters.data;
    user.hooks = expanded ?: hooks;
    user.left_out = names.data;
    reply_add(&git_user_record, &user);
    struct text *texts[] = {&user.settings,    &user.ignore,  &user.attributes,
                            &user.signing_key, &user.signers, &user.revoked_keys};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        text_free(texts[i]);
}
