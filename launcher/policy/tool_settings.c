/* SPDX-License-Identifier: MIT */
#include "policy/tool_settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/apply.h"
#include "policy/difference.h"
#include "policy/options.h"
#include "policy/registries.h"

#define ORIGIN "your package manager's settings"
/* Commands that may well start a package manager. Each list has a blank at both ends. */
#define STARTERS " bash dash env fish just make nice node nohup sh time timeout xargs zsh "

enum {
    MAX_FILES = 4,
};

static const struct tool {
    const char *name; /* as in a "learn" line */
    const char *commands;
    const char *manifests[MAX_FILES];
    const char *settings[MAX_FILES]; /* the usual ones */
    bool needs_project;              /* it is rarely run where there is no manifest */
} tools[] = {
    {"npm",
     " bun bunx corepack npm npx pnpm pnpx yarn ",
     {"package.json"},
     {"~/.npmrc", "~/.yarnrc.yml", "~/.bunfig.toml", "$XDG_CONFIG_HOME/pnpm"},
     .needs_project = false},
    {"pip",
     " pip pip3 pipx poetry uv uvx ",
     {"pyproject.toml", "requirements.txt", "setup.py"},
     {"$XDG_CONFIG_HOME/pip", "~/.pip", "$XDG_CONFIG_HOME/uv/uv.toml", "$XDG_CONFIG_HOME/pypoetry"},
     .needs_project = false},
    {"cargo", " cargo ", {"Cargo.toml"}, {"~/.cargo/config.toml"}, .needs_project = true},
    {"go", " go ", {"go.mod", "go.work"}, {"$XDG_CONFIG_HOME/go/env"}, .needs_project = true},
    {"maven",
     " gradle gradlew mvn mvnw ",
     {"pom.xml", "gradlew", "build.gradle", "build.gradle.kts"},
     {"~/.m2/settings.xml", "~/.gradle/init.gradle", "~/.gradle/init.d"},
     .needs_project = true},
};

static bool runs_one_of(const struct policy *policy, const char *commands)
{
    if (!policy->command)
        return false;
    const char *name = path_name(*policy->command);
    if (string_after(name, "python") && string_equal(policy->command[1], "-m") &&
        policy->command[2])
        name = policy->command[2];
    autofree char *word = xasprintf(" %s ", name);
    return strstr(commands, word) != NULL;
}

static bool may_download(const struct policy *policy)
{
    return policy->profile || policy->ask || policy->audit || policy->rules.rules.count > 0;
}

static bool may_start_tools(const struct policy *policy)
{
    return !policy->command || may_download(policy) || runs_one_of(policy, STARTERS) ||
           string_ends_with(*policy->command, ".sh");
}

static bool has_one_of(const char *const names[MAX_FILES], const char *folder)
{
    for (size_t i = 0; i < MAX_FILES && names[i]; i++) {
        autofree char *path = places_expand(names[i], folder);

        if (path && path_exists(path))
            return true;
    }
    return false;
}

bool tool_settings_may_matter(const struct policy *policy)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++)
        if (runs_one_of(policy, tools[i].commands))
            return true;
    return may_start_tools(policy);
}

static bool is_wanted(const struct policy *policy, const struct tool *tool)
{
    if (runs_one_of(policy, tool->commands))
        return true;
    if (!may_start_tools(policy))
        return false;
    return has_one_of(tool->manifests, policy->workspace) ||
           (!string_equal(policy->folder, policy->workspace) &&
            has_one_of(tool->manifests, policy->folder));
}

/* A guess: the box may start a project, or work on one in a folder at the workspace's top. */
static bool may_be_wanted(const struct policy *policy, const struct tool *tool)
{
    if (!may_download(policy) || !has_one_of(tool->settings, "/"))
        return false;
    if (!tool->needs_project)
        return true;
    autodir DIR *listing = host_list(policy->workspace, HOST_ANY);
    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *folder = path_join(policy->workspace, entry->d_name);

        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            has_one_of(tool->manifests, folder))
            return true;
    }
    return false;
}

static bool carry(struct policy *policy, const struct tool *tool, struct error *error)
{
    static char origin[] = ORIGIN;
    autofree char *name = xstrdup(tool->name);
    struct line learn = {options_find("learn"), name, origin, LAYER_BASE};
    lines found = {0};
    bool applied =
        registries_discover(policy, &learn, REGISTRY_SETTINGS, &found, &(bool){false}, error);

    vec_each (line, &found)
        applied = applied && policy_apply(policy, *line, error);
    free(found.items);
    return applied;
}

bool tool_settings_carry(struct policy *policy, struct error *error)
{
    registries_settle(policy, false);
    for (const struct tool *tool = tools; tool < tools + ARRAY_LEN(tools); tool++) {
        if (registries_has_carried(tool->name))
            continue;
        bool is_guess = !is_wanted(policy, tool);

        if (is_guess && !may_be_wanted(policy, tool))
            continue;
        if (!carry(policy, tool, error)) {
            if (!is_guess)
                return false;
            difference_add(
                DIFFERENCE_WARNS, tool->name,
                error_of("the box lacks your settings for %s: %s", tool->name, error->what), "%s",
                *error->fix ? error->fix : "mend that file");
        }
        registries_settle(policy, is_guess);
    }
    return true;
}
