/* SPDX-License-Identifier: MIT */
/* What single git settings mean. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "formats/git/git_config.h"

/* clang-format off */
/* The value is a command line, or the path of a program. */
static const char *const command_keys[] = {
    "*cmd", "*command", "*.program", "*.helper", "*.editor", "*.pager", "pager.*", "*.browser",
    "*tool.*.path", "browser.*.path", "man.*.path", "*.textconv", "*.driver", "*.external",
    "*.uploadpack", "*.receivepack", "*.tunnel", "*.httpd", "filter.*", "core.fsmonitor",
    "core.askpass", "core.gitproxy", "interactive.difffilter", "uploadpack.packobjectshook",
    "gc.recentobjectshook", "sendemail.*smtpserver", "svn.authorsprog", "alias.*",
    "lfs.customtransfer.*", "lfs.extension.*",
};
/* The value selects a program, turns one on, or leads to other settings or hooks. */
static const char *const steering_keys[] = {
    "core.hookspath", "core.worktree", "hook.*", "init.templatedir", "include.path",
    "includeif.*.path", "protocol.*allow", "extensions.worktreeconfig", "*.vcs", "url.ext::*",
    "*.tool", "*.guitool", "man.viewer", "pull.twohead", "pull.octopus", "branch.*.mergeoptions",
    "instaweb.modulepath", "instaweb.gitwebdir", "submodule.*.gitdir", "maintenance.repo",
};
/* clang-format on */

static bool matches_any(const char *key, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], key, 0) == 0)
            return true;
    return false;
}

const char *git_setting_command(const struct git_setting *setting)
{
    const char *value = setting->value ? setting->value : "";

    if (*value == '!')
        return value + 1;
    if (string_after(value, "ext::"))
        return value + strlen("ext::");
    return matches_any(setting->key, command_keys, ARRAY_LEN(command_keys)) ? value : NULL;
}

bool git_setting_runs(const struct git_setting *setting)
{
    return git_setting_command(setting) ||
           matches_any(setting->key, steering_keys, ARRAY_LEN(steering_keys));
}

char *git_setting_name(const struct git_setting *setting)
{
    const char *first = strchr(setting->key, '.');
    const char *last = strrchr(setting->key, '.');

    if (first == last)
        return xasprintf("%.60s", setting->key);
    return xasprintf("%.*s.*%.30s", (int)(first - setting->key), setting->key, last);
}

/* A token may stand where the user's name does, so only ssh's URLs may have even that. */
static bool has_credential(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://")); at += strlen("://")) {
        const char *authority = at + strlen("://");
        size_t length = strcspn(authority, "/ \t\n");
        const char *sign = memrchr(authority, '@', length);
        bool ssh = at - text >= 3 && strncasecmp(at - 3, "ssh", 3) == 0;

        if (sign && (!ssh || memchr(authority, ':', (size_t)(sign - authority))))
            return true;
        const char *query = memchr(authority, '?', strcspn(authority, " \t\n"));
        if (query && memchr(query, '=', strcspn(query, " \t\n")))
            return true;
    }
    return strcasestr(text, "authorization:") || strcasestr(text, "token:") ||
           strcasestr(text, "token=") || strcasestr(text, "password=");
}

bool git_setting_has_credential(const struct git_setting *setting)
{
    return has_credential(setting->key) || (setting->value && has_credential(setting->value));
}

static char *first_part(const char *path, bool lowered)
{
    char *part = xstrndup(path, strcspn(path, "/"));

    for (char *at = part; lowered && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return part;
}

/* Moves past one component; NULL after the last. */
static const char *next_part(const char *path)
{
    const char *slash = strchr(path, '/');

    return slash ? slash + 1 : NULL;
}

bool git_glob(const char *pattern, const char *path, bool any_case)
{
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;

    while (path) {
        autofree char *wanted = pattern ? first_part(pattern, any_case) : NULL;
        autofree char *found = first_part(path, any_case);

        if (pattern && string_equal(wanted, "**")) {
            retry_pattern = pattern = next_part(pattern);
            retry_path = path;
            if (!pattern)
                return true;
        } else if (pattern && fnmatch(wanted, found, 0) == 0) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (retry_path) {
            pattern = retry_pattern;
            path = retry_path = next_part(retry_path);
        } else {
            return false;
        }
    }
    return !pattern;
}
