/* SPDX-License-Identifier: MIT */
#include "policy/registries.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/path.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/broker.h"
#include "policy/difference.h"
#include "policy/options.h"

#define PROGRAM "agentjail-registries"

enum {
    TIMEOUT_MS = 60000, /* the helper may have to ask a slow package manager twice */
};

static differences pending;
static strings carried_tools;
static strings tools_in_use;
static bool sparing;

void registries_spare_tools(bool spare)
{
    sparing = spare;
}

bool registries_has_carried(const char *tool)
{
    return strings_contain(&carried_tools, tool);
}

/* The variables go as records, so that LD_LIBRARY_PATH cannot load a box's file into the helper. */
static void add_context(const struct policy *policy, struct text *request)
{
    for (char **entry = environ; *entry; entry++)
        record_add(request, &registry_variable_record, &(struct registry_text){*entry});
    vec_each (place, host_writable_places())
        record_add(request, &registry_writable_record, &(struct registry_text){*place});
    vec_each (secret, &policy->secrets)
        if ((*secret)->value && (*secret)->placeholder)
            record_add(
                request, &registry_credential_record,
                &(struct registry_credential){"", (*secret)->value, (*secret)->placeholder, ""});
}

static bool user_allows_a_host(const struct policy *policy)
{
    vec_each (line, &policy->lines)
        if (line->layer > LAYER_PROFILE && string_after(line->option->name, "allow"))
            return true;
    return policy->ask || policy->audit;
}

/* A file that the user hides enters only through a preset, which is a request for it. */
static void take_file(struct policy *policy, const struct line *line, struct registry_file file)
{
    autofree char *path = places_expand(file.place, "/");

    vec_each (item, &policy->paths)
        if (line->layer == LAYER_BASE && item->kind == PATH_HIDE && path &&
            path_within(path, item->path))
            return;
    vec_push(&policy->carried_files,
             (struct policy_written_line){
                 xstrdup(file.place), file.contents ? xstrdup(file.contents) : NULL, line->origin});
}

/* The user's own "env" line wins, also if it came first. */
static void take_variable(struct policy *policy, const struct line *line,
                          struct registry_line found)
{
    vec_each (variable, &policy->variables)
        if (variable->layer > LAYER_PROFILE && string_equal(variable->name, found.key))
            return;
    vec_push(&policy->variables, (struct policy_variable){xstrdup(found.key), xstrdup(found.value),
                                                          line->origin, LAYER_BASE});
}

static bool take_findings(struct policy *policy, const struct line *line, struct reader *reply,
                          lines *out, struct error *error)
{
    struct registry_line found;
    struct registry_credential credential;
    struct registry_text skipped;
    struct registry_file file;
    struct registry_difference difference;

    for (;;) {
        if (record_take(reply, &registry_line_record, &found) && options_find(found.key)) {
            vec_push(out, (struct line){options_find(found.key), xstrdup(found.value),
                                        xstrdup(line->origin), line->layer});
        } else if (record_take(reply, &registry_credential_record, &credential)) {
            struct credential brokered = {credential.name,
                                          credential.value,
                                          credential.url,
                                          line->origin,
                                          credential.placeholder,
                                          SECRET_EXCLUSIVE,
                                          true};

            if (!broker_add(policy, brokered, error))
                return false;
        } else if (record_take(reply, &registry_file_record, &file)) {
            take_file(policy, line, file);
        } else if (record_take(reply, &registry_setting_record, &found)) {
            take_variable(policy, line, found);
        } else if (record_take(reply, &registry_difference_record, &difference)) {
            vec_push(&pending,
                     (struct difference){(enum difference_level)difference.level,
                                         xstrdup(difference.subject), xstrdup(difference.what),
                                         xstrdup(difference.fix)});
        } else if (record_take(reply, &registry_skipped_record, &skipped)) {
            host_report_skipped(skipped.text, HOST_TRUSTED);
        } else {
            return true;
        }
    }
}

/* Whether a line of the user's does what the fix offers for a path. A project's line does not. */
static bool is_mended(const struct policy *policy, const struct difference *difference)
{
    static const char *const offers[] = {[PATH_READ] = "--ro ",
                                         [PATH_WRITE] = "--ro ",
                                         [PATH_HIDE] = "--hide ",
                                         [PATH_PROTECT] = "--protect "};

    vec_each (item, &policy->paths)
        if (item->kind < ARRAY_LEN(offers) && item->layer != LAYER_BASE &&
            item->layer != LAYER_PROJECT && strstr(difference->fix, offers[item->kind]) &&
            *difference->subject == '/' && path_within(difference->subject, item->path))
            return true;
    return false;
}

void registries_settle(const struct policy *policy, bool is_guess)
{
    vec_each (difference, &pending) {
        if (is_guess && difference->level > DIFFERENCE_LISTED)
            difference->level--;
        if (!is_mended(policy, difference))
            difference_add(difference->level, difference->subject, error_of("%s", difference->what),
                           "%s", difference->fix);
        free(difference->subject);
        free(difference->what);
        free(difference->fix);
    }
    pending.count = 0;
}

bool registries_discover(struct policy *policy, const struct line *line,
                         enum registry_purpose purpose, lines *out, bool *needs_default,
                         struct error *error)
{
    autotext struct text request = {0};
    autotext struct text output = {0};
    autofree char *path = path_join(install_helpers(), PROGRAM);
    struct registry_result result;

    /* A text that grows leaves copies of its secrets behind. Untouched pages cost nothing. */
    text_reserve(&request, REGISTRY_MAX_MESSAGE);
    text_reserve(&output, REGISTRY_MAX_MESSAGE);
    record_add(&request, &registry_request_record,
               &(struct registry_request){line->value, line->origin, purpose, policy->workspace,
                                          purpose == REGISTRY_ALLOW || user_allows_a_host(policy),
                                          !sparing || strings_contain(&tools_in_use, line->value)});
    if (purpose == REGISTRY_SETTINGS)
        vec_push(&tools_in_use, xstrdup(line->value));
    if (purpose == REGISTRY_ALLOW)
        vec_push(&carried_tools, xstrdup(line->value));
    add_context(policy, &request);
    struct child helper = {
        .path = path,
        .argv = (const char *[]){PROGRAM, NULL},
        .input = request.data,
        .input_length = request.length,
        .output = &output,
        .limit = REGISTRY_MAX_MESSAGE,
        .milliseconds = TIMEOUT_MS,
        .serves_loop = true,
    };
    if (child_run(&helper, error) < 0)
        return error_set_because(error, error, "cannot find %s's registries with %s", line->value,
                                 path);
    struct reader reply = reader_over(output.data, output.length);
    if (!take_findings(policy, line, &reply, out, error))
        return false;
    if (!record_take(&reply, &registry_result_record, &result) || !record_all_taken(&reply))
        return error_set(error, "%s ended unexpectedly", path);
    *needs_default = result.needs_default;
    if (!result.what)
        return true;
    error_set(error, "%s", result.what);
    string_copy(error->fix, sizeof(error->fix), result.fix ?: "");
    return false;
}
