/* SPDX-License-Identifier: MIT */
#include "policy/shorthand.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/env_file.h"
#include "base/input.h"
#include "base/policy_syntax.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/apply.h"
#include "policy/difference.h"
#include "policy/options.h"
#include "policy/source.h"
#include "policy/values.h"

enum {
    MAX_VARIABLES = 10000,
    MAX_VARIABLE_BYTES = 128 << 10, /* what execve() takes */
};

static void add_if_there(const struct policy *policy, struct line line, lines *out)
{
    struct error unset;
    autofree char *path = values_expand(policy, &line, line.value, &unset);
    autofree char *target = path ? path_canonical(path) : NULL;
    autofree char *key = xstrndup(line.option->name, strlen("ro"));

    if (path && source_may_exist(path) && source_may_exist(target))
        line.option = options_find(key);
    else
        difference_add(DIFFERENCE_LISTED, path ?: line.value,
                       error_of("%s does not exist, so %s skips it", line.value, line.option->name),
                       "create it before the run");
    vec_push(out, line); /* as it was written, it does nothing */
}

/* The values enter the box, so a link that an earlier box left must not lead to another file. */
static bool read_variables(const char *path, struct text *contents, struct error *error)
{
    bool is_stream = string_equal(path, "/dev/stdin") || string_equal(path, "/dev/null") ||
                     path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd");

    if (!is_stream && !host_trusts(path, HOST_CONTAINED, error))
        return false;
    autoclose int fd = host_open(path, O_RDONLY, is_stream ? HOST_ANY : HOST_CONTAINED);
    return input_read(fd, SYNTAX_MAX_FILE, contents, error);
}

static bool add_variables(struct policy *policy, const struct line *line, lines *out,
                          struct error *error)
{
    __attribute__((cleanup(env_file_free))) env_entries entries = {0};
    autotext struct text contents = {0};
    autofree char *path = values_expand(policy, line, line->value, error);
    autofree char *name = path ? places_abbreviate(path, policy->folder) : NULL;
    unsigned number;

    if (!path)
        return false;
    if (!read_variables(path, &contents, error))
        return error_set_because(error, error, "cannot read %s", name);
    if (!env_file_parse(text_string(&contents), contents.length, &entries, &number, error))
        return error_set_because(error, error, "%s:%u", name, number);
    if (entries.count > MAX_VARIABLES)
        return error_set(error, "%s may have %d variables at most", name, MAX_VARIABLES);
    vec_each (entry, &entries) {
        if (entry->value && strlen(entry->name) + strlen(entry->value) + 2 > MAX_VARIABLE_BYTES)
            return error_set(error, "%s:%u: a variable may be 128 KiB long at most", name,
                             entry->number);
        vec_push(out, (struct line){options_find("env"),
                                    entry->value ? xasprintf("%s='%s'", entry->name, entry->value)
                                                 : xstrdup(entry->name),
                                    xasprintf("%s:%u", name, entry->number),
                                    line->layer == LAYER_COMMAND_LINE ? LAYER_FILE : line->layer});
    }
    /* A variable can choose a provider or pass a token, so the file is guarded as a policy is. */
    vec_push(&policy->files, take_memory(&path));
    return true;
}

bool shorthand_is(const struct line *line)
{
    return !line->option->apply && (string_ends_with(line->option->name, "-try") ||
                                    string_equal(line->option->name, "env-file"));
}

bool shorthand_expand(struct policy *policy, lines *layer, struct error *error)
{
    lines written = *layer;
    bool any = false;

    vec_each (line, &written)
        any |= shorthand_is(line);
    if (!any)
        return true;
    *layer = (lines){0};
    bool going = true;
    vec_each (line, &written) {
        if (!going || !shorthand_is(line)) {
            vec_push(layer, *line);
        } else if (string_ends_with(line->option->name, "-try")) {
            add_if_there(policy, *line, layer);
        } else {
            vec_push(layer, *line);
            going = add_variables(policy, line, layer, error) || policy_blame(line, error, error);
        }
    }
    free(written.items);
    return going;
}
