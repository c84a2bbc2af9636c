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

static const struct tool {
    const char *name; /* as in a "learn" line */
    const char *commands;
    const char *manifest;
} tools[] = {
    {"npm", " bun bunx corepack npm npx pnpm pnpx yarn ", "package.json"},
};

static bool runs_one_of(const struct policy *policy, const char *commands)
{
    autofree char *word = policy->command ? xasprintf(" %s ", path_name(*policy->command)) : NULL;

    return word && strstr(commands, word);
}

static bool has_manifest(const char *folder, const struct tool *tool)
{
    autofree char *path = path_join(folder, tool->manifest);

    return path_exists(path);
}

static bool is_wanted(const struct policy *policy, const struct tool *tool)
{
    if (registries_has_carried(tool->name))
        return false;
    if (runs_one_of(policy, tool->commands))
        return true;
    if (policy->command && !policy->profile && !policy->ask && policy->rules.rules.count == 0 &&
        !runs_one_of(policy, STARTERS))
        return false;
    return has_manifest(policy->workspace, tool) || has_manifest(policy->folder, tool);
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
    return true;
}
