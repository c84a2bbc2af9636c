#include "policy/preset.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "policy/options.h"
#include "policy/source.h"
#include "tools/registry/discover.h"

enum {
    MAX_NESTING = 4,
};

static bool is_allow(const struct option_spec *option)
{
    return option->apply == values_rules &&
           (option->detail == RULE_ALLOW || option->detail == RULE_ALLOW_PRIVATE);
}

static bool apply_lines(struct policy *policy, const lines *preset, const struct line *caller,
                        struct error *error)
{
    vec_each (item, preset) {
        struct line line = *item;

        if (!line.option->apply || string_equal(line.option->name, "rw"))
            return error_set(error, "%s: a preset cannot set \"%s\"", line.origin,
                             line.option->name);
        /* Of a running box, only the rules can change. */
        if (line.option->apply != values_rules && policy->settled)
            continue;
        if (!is_allow(line.option) && !is_allow(caller->option))
            continue;
        if (is_allow(line.option) && caller->option->detail != RULE_ALLOW)
            line.option = caller->option;
        if (!policy_apply(policy, line, error))
            return false;
    }
    return true;
}

/* Copies `written` to `out`, with what each "learn" line finds in its place. */
static bool expand(struct policy *policy, const lines *written, const struct line *caller,
                   lines *out, struct error *error)
{
    bool needs_default = true;

    vec_each (line, written) {
        struct discovery discovery = {
            .policy = policy,
            .line = line,
            .brokers = is_allow(caller->option) && !policy->settled,
            .refuses = !is_allow(caller->option),
            .lines = out,
            .error = error,
        };

        if (string_equal(line->option->name, "learn")) {
            if (!discover_tool(&discovery))
                return false;
            needs_default = discovery.needs_default || discovery.refuses;
        } else if (!string_equal(line->option->name, "otherwise")) {
            vec_push(out, *line);
        } else if (needs_default) {
            vec_push(out,
                     (struct line){options_find("allow"), line->value, line->origin, line->layer});
        }
    }
    return true;
}

bool preset_apply(struct policy *policy, const char *name, const struct line *line,
                  struct error *error)
{
    static unsigned nesting;
    autofree char *lower = xstrdup(name);
    lines written = {0};
    lines preset = {0};

    string_lower(lower);
    autofree char *path = source_find("presets", "profiles/presets", lower);
    if (!path) {
        autofree char *known = source_list("presets", "profiles/presets", "@");
        return error_set(error, "unknown preset \"@%.80s\" (there are: %s)", name,
                         *known ? known : "none");
    }
    if (nesting == MAX_NESTING)
        return error_set(error, "presets may be nested %d deep at most", MAX_NESTING);
    nesting++;
    bool applied =
        source_read(policy, path, line->layer == LAYER_COMMAND_LINE ? LAYER_FILE : line->layer,
                    &written, error) &&
        expand(policy, &written, line, &preset, error) && apply_lines(policy, &preset, line, error);
    nesting--;
    free(written.items);
    free(preset.items);
    return applied;
}

bool preset_seed(struct policy *policy, const struct line *line, struct error *error)
{
    const char *with = strstr(line->value, " with ");
    autofree char *written = with ? xstrndup(line->value, (size_t)(with - line->value)) : NULL;
    autofree char *path = with ? values_expand(policy, line, string_trim(written), error) : NULL;

    if (!path || !path_within(path, places_home()) || string_equal(path, places_home()) ||
        strstr(path, "/.."))
        return error_set(error, "expected PATH with LINE, where PATH is a file in the home");
    vec_push(&policy->seeds, (struct policy_seed){take_memory(&path),
                                                  xstrdup(with + strlen(" with ")), line->origin});
    return true;
}

bool preset_only(struct policy *policy, const struct line *line, struct error *error)
{
    (void)policy;
    return error_set(error, "\"%s\" is for presets only", line->option->name);
}
