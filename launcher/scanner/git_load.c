/* SPDX-License-Identifier: MIT */
#include "scanner/git_load.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "base/table.h"
#include "scanner/reply.h"
#include "scanner/scope.h"

enum {
    MAX_BYTES = 4 << 20,
    MAX_FILES = 128,
    MAX_DEPTH = 10, /* git's own */
};

/* Only agentjail can ask the name service. A repository's settings are read many times. */
static const char *home_of(const char *user)
{
    static struct table homes;
    char *home = table_get_string(&homes, user);

    if (!*user)
        return getenv("HOME");
    if (!home) {
        home =
            reply_ask(&(struct scanner_question){.kind = ASK_HOME, .subject = user}) ?: xstrdup("");
        table_put_string(&homes, user, home);
    }
    return *home ? home : NULL;
}

char *git_config_path(const char *value, const char *base)
{
    if (!value || strlen(value) + strlen(base) >= 2 * (size_t)PATH_MAX)
        return NULL;
    if (string_after(value, GIT_OPTIONAL))
        value += strlen(GIT_OPTIONAL);
    /* Distributions install git there. A second slash makes the rest absolute. */
    if (string_after(value, "%(prefix)/"))
        return path_join("/usr", value + strlen("%(prefix)/"));
    if (*value != '~')
        return path_join(base, value);
    autofree char *name = xstrndup(value + 1, strcspn(value + 1, "/"));
    const char *home = home_of(name);
    const char *rest = value + 1 + strlen(name);
    return home ? path_join(home, rest + strspn(rest, "/")) : NULL;
}

struct loader {
    struct git_config *config;
    git_config_filter *filter;
    size_t bytes_left;
};

static void load(struct loader *loader, const char *path, const char *condition, const char *from,
                 unsigned depth)
{
    struct git_config *config = loader->config;
    autoconfig struct git_config own = {0};
    autotext struct text contents = {0};

    if (!path || depth > MAX_DEPTH || (loader->filter && !loader->filter(path, condition, from)))
        return;
    if (config->files.count >= MAX_FILES) {
        config->overgrown = true;
        return;
    }
    vec_push(&config->files, xstrdup(path));
    if (!scope_read(path, loader->bytes_left, &contents)) {
        config->overgrown |= errno == EFBIG;
        return;
    }
    loader->bytes_left -= contents.length;
    git_config_parse(contents.data, contents.length, &own);
    config->overgrown |= own.overgrown;

    autofree char *folder = path_parent(path);
    vec_each (setting, &own.settings) {
        const char *rest = string_after(setting->key, "includeif.");
        bool conditional = rest && string_ends_with(rest, ".path");
        autofree char *when = conditional ? xstrndup(rest, strlen(rest) - strlen(".path")) : NULL;
        autofree char *included = conditional || string_equal(setting->key, "include.path")
                                      ? git_config_path(setting->value, folder)
                                      : NULL;
        /* git takes this prefix literally in an include. A survey covers both readings. */
        autofree char *literal = included && string_after(setting->value, GIT_OPTIONAL)
                                     ? path_join(folder, setting->value)
                                     : NULL;

        vec_push(&config->settings, *setting);
        *setting = (struct git_setting){0};
        if (literal)
            load(loader, literal, when, path, depth + 1);
        if (included && !(literal && loader->filter))
            load(loader, included, when, path, depth + 1);
    }
}

bool git_config_only_first(const char *path, const char *condition, const char *from)
{
    (void)path;
    (void)condition;
    return !from;
}

void git_config_load(struct git_config *config, const char *path, git_config_filter *filter)
{
    load(&(struct loader){config, filter, MAX_BYTES}, path, NULL, NULL, 0);
}

char *git_user_file(const char *name)
{
    const char *chosen = getenv("XDG_CONFIG_HOME");
    autofree char *path = chosen && *chosen == '/' ? xasprintf("%s/git/%s", chosen, name)
                                                   : xasprintf("~/.config/git/%s", name);

    return git_config_path(path, "/");
}

void git_config_load_user(struct git_config *config, git_config_filter *filter)
{
    const char *chosen = getenv("GIT_CONFIG_GLOBAL");
    autofree char *first = git_user_file("config");
    autofree char *second = git_config_path("~/.gitconfig", "/");

    if (!chosen) {
        git_config_load(config, first, filter);
        git_config_load(config, second, filter);
    } else if (*chosen == '/') {
        git_config_load(config, chosen, filter);
    }
}

/* Only a subsection keeps its case. */
static void add_variable(struct git_config *config, const char *key, const char *variable)
{
    const char *value = getenv(variable);
    const char *first = strchr(key, '.');

    if (!first || !value)
        return;
    char *lowered = xstrdup(key);
    string_lower(lowered);
    memcpy(lowered + (first - key), first, (size_t)(strrchr(key, '.') - first));
    vec_push(&config->settings, (struct git_setting){lowered, xstrdup(value)});
}

void git_config_load_variables(struct git_config *config, git_config_filter *filter)
{
    uint64_t count = 0;

    string_to_number(getenv("GIT_CONFIG_COUNT") ?: "0", UINT16_MAX, &count);
    /* The survey, which has no filter, also covers a key that a later count would bring in. */
    for (unsigned i = 0; i < count || !filter; i++) {
        autofree char *key = xasprintf("GIT_CONFIG_KEY_%u", i);
        autofree char *value = xasprintf("GIT_CONFIG_VALUE_%u", i);
        const char *name = getenv(key);

        if (!name)
            return;
        add_variable(config, name, value);
        if (strcasecmp(name, "include.path") == 0) {
            autofree char *included = git_config_path(getenv(value), "/");
            if (included)
                git_config_load(config, included, filter);
        }
    }
}

void git_config_load_environment(struct git_config *config)
{
    vec_each (command, &scope.items[SCOPE_COMMAND])
        vec_push(&config->settings,
                 (struct git_setting){xstrdup("environment.command"), xstrdup(*command)});
    add_variable(config, "init.templatedir", "GIT_TEMPLATE_DIR");
    git_config_load_variables(config, NULL);
}

char *git_config_tree(const struct git_config *config, const char *folder)
{
    const char *value = git_config_get(config, "core.worktree");
    autofree char *named = value && strlen(value) < PATH_MAX ? path_join(folder, value) : NULL;

    return named ? path_canonical(named) : NULL;
}
