/* SPDX-License-Identifier: MIT */
#include "policy/tool_settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "policy/apply.h"
#include "policy/options.h"
#include "policy/registries.h"

#define ORIGIN "your package manager's settings"
/* Commands that may well start a package manager. Each list has a blank at both ends. */
#define STARTERS " bash dash env fish just make node sh zsh "

enum {
    MAX_MANIFESTS = 4,
};

static const struct tool {
    const char *name; /* as in a "learn" line */
    const char *commands;
    const char *manifests[MAX_MANIFESTS];
} tools[] = {
    {"npm", " bun bunx corepack npm npx pnpm pnpx yarn ", {"package.json"}},
    {"pip", " pip pip3 pipx poetry uv uvx ", {"pyproject.toml", "requirements.txt", "setup.py"}},
    {"cargo", " cargo ", {"Cargo.toml"}},
    {"go", " go ", {"go.mod", "go.work"}},
    {"maven",
     " gradle gradlew mvn mvnw ",
     {"pom.xml", "gradlew", "build.gradle", "build.gradle.kts"}},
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

static bool may_start_tools(const struct policy *policy)
{
    return !policy->command || policy->profile || policy->ask || policy->rules.rules.count > 0 ||
           runs_one_of(policy, STARTERS);
}

static bool has_manifest(const char *folder, const struct tool *tool)
{
    for (size_t i = 0; i < MAX_MANIFESTS && tool->manifests[i]; i++) {
        autofree char *path = path_join(folder, tool->manifests[i]);

        if (path_exists(path))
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
    if (registries_has_carried(tool->name))
        return false;
    if (runs_one_of(policy, tool->commands))
        return true;
    if (!may_start_tools(policy))
        return false;
    return has_manifest(policy->workspace, tool) ||
           (!string_equal(policy->folder, policy->workspace) && has_manifest(policy->folder, tool));
}

bool tool_settings_carry(struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (!is_wanted(policy, &tools[i]))
            continue;
        static char origin[] = ORIGIN;
        autofree char *name = xstrdup(tools[i].name);
        struct line learn = {options_find("learn"), name, origin, LAYER_BASE};
        lines found = {0};
        bool applied =
            registries_discover(policy, &learn, REGISTRY_SETTINGS, &found, &(bool){false}, error);

        vec_each (line, &found)
            applied = applied && policy_apply(policy, *line, error);
        free(found.items);
        if (!applied)
            return false;
    }
    registries_settle(policy);
    return true;
}
