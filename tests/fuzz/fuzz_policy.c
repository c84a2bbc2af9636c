/* SPDX-License-Identifier: MIT */
/* Policy files, and the value of each option. Every error names the file. */
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

#include "policy/apply.h"
#include "policy/options.h"
#include "policy/source.h"
#include "tests/fuzz/fuzz.h"

/* A preset is another file, and may ask a package manager for its registry. */
char *__wrap_source_find(const char *own_folder, const char *shipped_folder, const char *name)
{
    (void)own_folder;
    (void)shipped_folder;
    (void)name;
    return NULL;
}

char *__wrap_source_list(const char *own_folder, const char *shipped_folder, const char *lead)
{
    (void)own_folder;
    (void)shipped_folder;
    return xstrdup(lead);
}

/* A policy lasts as long as its process, so nothing frees one. This keeps long runs in bounds. */
static void free_most(struct policy *policy)
{
    ruleset_free(&policy->rules);
    vec_each (path, &policy->paths) {
        free(path->path);
        free(path->condition);
    }
    vec_each (variable, &policy->variables) {
        free(variable->name);
        free(variable->value);
    }
    free(policy->paths.items);
    free(policy->variables.items);
    free(policy->lines.items);
    free(policy->published.items);
    strings_free(&policy->git_settings);
    strings_free(&policy->ca_variables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char workspace[] = "/nonexistent/project";
    struct policy policy = {.folder = workspace, .workspace = workspace};
    autotext struct text contents = {0};
    lines parsed = {0};
    struct error error;

    text_add_bytes(&contents, data, size);
    if (!source_parse(&contents, "a.conf", LAYER_FILE, &parsed, &error))
        require(string_after(error.what, "a.conf:"));
    __lsan_disable();
    vec_each (line, &parsed) {
        if (policy_apply(&policy, *line, &error))
            free(policy_line_text(line));
        else
            require(string_after(error.what, "a.conf:"));
    }
    __lsan_enable();
    free_most(&policy);
    vec_each (line, &parsed) {
        free(line->value);
        free(line->origin);
    }
    free(parsed.items);
    return 0;
}
