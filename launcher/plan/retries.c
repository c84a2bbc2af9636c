/* SPDX-License-Identifier: MIT */
#include "plan/retries.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "host/host.h"
#include "policy/tool_settings.h"

#define MOST_BYTES (1 << 20)

/* A tool's variables go together: npm fails if its shortest wait is above its longest. */
static const struct tool {
    struct {
        const char *name;
        const char *value;
    } variables[2];
    const char *settings[2]; /* the same in the tool's files */
    bool reads_project;      /* one of `project_files` */
} tools[] = {
    {{{"npm_config_fetch_retry_mintimeout", "500"}, {"npm_config_fetch_retry_maxtimeout", "2000"}},
     {"fetch-retry-", "fetchRetry"},
     true},
    {{{"pnpm_config_fetch_retry_mintimeout", "500"},
      {"pnpm_config_fetch_retry_maxtimeout", "2000"}},
     {"fetch-retry-", "fetchRetry"},
     true},
    {{{"YARN_HTTP_RETRY", "1"}}, {"httpRetry"}, true},
    {{{"PIP_RETRIES", "3"}}, {"retries"}, false},
    {{{"UV_HTTP_RETRIES", "1"}}, {NULL}, false},
};

static const char *const project_files[] = {".npmrc", "pnpm-workspace.yaml", ".yarnrc.yml"};

/* Joins those files, from the command's folder up to the workspace. They are only searched. */
static void read_project(const struct plan *plan, struct text *out)
{
    const char *workspace = plan->policy->workspace;
    autofree char *folder =
        xstrdup(path_within(plan->policy->folder, workspace) ? plan->policy->folder : workspace);

    for (;;) {
        for (size_t i = 0; i < ARRAY_LEN(project_files); i++) {
            autofree char *path = path_join(folder, project_files[i]);
            autotext struct text file = {0};

            if (path_exists(path) && host_read(path, HOST_CONTAINED, MOST_BYTES, &file))
                text_add(out, text_string(&file));
        }
        if (string_equal(folder, workspace))
            return;
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
}

static bool has_setting(const char *file, const struct tool *tool)
{
    for (size_t i = 0; i < ARRAY_LEN(tool->settings); i++)
        if (file && tool->settings[i] && strstr(file, tool->settings[i]))
            return true;
    return false;
}

/* Whether the policy or the caller sets the variable, in either case. The caller's is passed on. */
static bool keep_users_variable(struct plan *plan, const char *name)
{
    size_t length = strlen(name);

    vec_each (variable, &plan->environment)
        if (strcasecmp(variable->name, name) == 0)
            return true;
    for (char **entry = environ; *entry; entry++) {
        if (strncasecmp(*entry, name, length) != 0 || (*entry)[length] != '=')
            continue;
        autofree char *spelled = xstrdup(*entry);

        spelled[length] = '\0';
        plan_set(plan, spelled, *entry + length + 1, NULL);
        return true;
    }
    return false;
}

void retries_plan(struct plan *plan)
{
    autotext struct text project = {0};

    if (tool_settings_may_matter(plan->policy))
        read_project(plan, &project);
    for (const struct tool *tool = tools; tool < tools + ARRAY_LEN(tools); tool++) {
        size_t count = tool->variables[1].name ? 2 : 1;
        bool is_set = tool->reads_project && has_setting(text_string(&project), tool);

        vec_each (file, &plan->policy->carried_files)
            is_set |= has_setting(file->line, tool);
        for (size_t i = 0; i < count; i++)
            is_set |= keep_users_variable(plan, tool->variables[i].name);
        for (size_t i = 0; i < count && !is_set; i++)
            plan_set(plan, tool->variables[i].name, tool->variables[i].value, NULL);
    }
}
