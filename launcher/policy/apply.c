/* SPDX-License-Identifier: MIT */
#include "policy/apply.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "policy/machine.h"
#include "policy/options.h"
#include "policy/registries.h"
#include "policy/source.h"
#include "policy/values.h"

enum {
    MAX_NESTING = 4,
};

static bool is_allow(const struct option_spec *option)
{
    return option->apply == values_rule &&
           (option->detail == RULE_ALLOW || option->detail == RULE_ALLOW_PRIVATE);
}

static bool takes_rules(const struct option_spec *option)
{
    return option->apply == values_rule || option->apply == values_ceiling;
}

static bool apply_lines(struct policy *policy, const lines *preset, const struct line *caller,
                        struct error *error)
{
    vec_each (item, preset) {
        struct line line = *item;

        if (!line.option->apply || string_equal(line.option->name, "rw") ||
            line.option->apply == values_ceiling || line.option->apply == machine_check_lock)
            return error_set(error, "%s: a preset cannot set \"%s\"", line.origin,
                             line.option->name);
        /* In a running box, only the rules can change. */
        if (line.option->apply != values_rule && policy->settled)
            continue;
        if (!is_allow(line.option) && !is_allow(caller->option))
            continue;
        if (is_allow(line.option) && caller->option != options_find("allow"))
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
    enum registry_purpose purpose = !is_allow(caller->option) ? REGISTRY_REFUSE
                                    : policy->settled         ? REGISTRY_ALLOW_LIVE
                                                              : REGISTRY_ALLOW;
    bool needs_default = true;

    vec_each (line, written) {
        if (string_equal(line->option->name, "learn")) {
            /* A user's settings must not widen the ceiling. */
            if (caller->option->apply != values_ceiling &&
                !registries_discover(policy, line, purpose, out, &needs_default, error))
                return false;
        } else if (!string_equal(line->option->name, "otherwise")) {
            vec_push(out, *line);
        } else if (needs_default || purpose == REGISTRY_REFUSE) {
            vec_push(out,
                     (struct line){options_find("allow"), line->value, line->origin, line->layer});
        }
    }
    return true;
}

/* A user's preset must not stand in for one that a machine with a ceiling or a lock names. */
static char *find_preset(const struct policy *policy, const struct line *line, const char *name)
{
    bool binds = line->layer == LAYER_SYSTEM && (policy->beyond_ceiling || policy->locks.count > 0);

    return (binds ? source_find_shared : source_find)("presets", "profiles/presets", name);
}

static bool check_locks(const struct policy *policy, const char *path, const lines *preset,
                        struct error *error)
{
    vec_each (line, preset)
        if (!machine_owns(path) && !machine_permits(policy, line->option->name, error))
            return policy_blame(line, error, error);
    return true;
}

/*
 * Applies the preset that `line` names. If `line` allows, the whole preset applies. If it denies or
 * mutes, it does so to what the preset would have allowed.
 */
static bool apply_preset(struct policy *policy, const char *name, const struct line *line,
                         struct error *error)
{
    static unsigned nesting;
    autofree char *lower = xstrdup(name);
    lines written = {0};
    lines preset = {0};

    string_lower(lower);
    autofree char *path = find_preset(policy, line, lower);
    if (!path) {
        autofree char *known = source_list("presets", "profiles/presets", "@");
        return error_set(error, "unknown preset \"@%.80s\" (there are: %s)", name,
                         *known ? known : "none");
    }
    if (nesting == MAX_NESTING)
        return error_set(error, "presets may be nested %d deep at most", MAX_NESTING);
    size_t rules_before = policy->rules.rules.count;
    nesting++;
    bool applied =
        source_read(policy, path, line->layer == LAYER_COMMAND_LINE ? LAYER_FILE : line->layer,
                    &written, error) &&
        check_locks(policy, path, &written, error) &&
        expand(policy, &written, line, &preset, error) && apply_lines(policy, &preset, line, error);
    nesting--;
    free(written.items);
    free(preset.items);
    if (applied && line->option->detail == RULE_DENY && policy->rules.rules.count == rules_before)
        return error_set_with_fix(
            error, error_of("denying @%.80s refuses what it allows, which is nothing", name),
            "to apply its deny lines, write \"allow = @%.80s\"", name);
    return applied;
}

/* A user's preset must not replace one that the machine's policy denies. */
static bool check_preset(const struct line *line, char *name, struct error *error)
{
    if (line->layer != LAYER_SYSTEM || line->option->detail != RULE_DENY)
        return true;
    string_lower(name);
    autofree char *own = xasprintf("%s/presets/%s.conf", places_config(), name);
    return !path_exists(own) ||
           error_set_with_fix(error,
                              error_of("%s cannot replace the @%s that is denied here", own, name),
                              "rename it");
}

static bool begin_ceiling(struct policy *policy, const struct line *line, struct error *error)
{
    if (!machine_check_layer(line, error))
        return false;
    if (!policy->beyond_ceiling) {
        policy->beyond_ceiling = xcalloc(1, sizeof(struct rule));
        *policy->beyond_ceiling = (struct rule){
            .effect = RULE_DENY, .text = xstrdup("outside the ceiling"), .origin = line->origin};
    }
    return true;
}

static bool apply_rules(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings texts = {0};
    struct line single = *line;

    if ((line->option->apply == values_ceiling && !begin_ceiling(policy, line, error)) ||
        !rule_split(line->value, &texts, error))
        return false;
    vec_each (text, &texts) {
        single.value = *text;
        if (**text == '@' ? !check_preset(line, *text + 1, error) ||
                                !apply_preset(policy, *text + 1, line, error)
                          : !line->option->apply(policy, &single, error))
            return false;
    }
    return true;
}

bool policy_blame(const struct line *line, const struct error *cause, struct error *error)
{
    if (string_equal(line->origin, ORIGIN_COMMAND_LINE))
        return error_set_because(error, cause, "--%s", line->option->name);
    return error_set_because(error, cause, "%s", line->origin);
}

bool policy_apply(struct policy *policy, struct line line, struct error *error)
{
    value_parser *apply = takes_rules(line.option) ? apply_rules : line.option->apply;
    struct error cause;

    vec_push(&policy->lines, line);
    return !apply || apply(policy, &line, &cause) || policy_blame(&line, &cause, error);
}
