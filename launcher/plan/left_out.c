/* SPDX-License-Identifier: MIT */
#include "plan/left_out.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "plan/exposure.h"
#include "policy/difference.h"
#include "policy/source.h"
#include "policy/values.h"
#include "proto/settings_proto.h"

/* A word of a line. The last one that matches a variable decides. */
struct pattern {
    char *glob;
    bool warns;
};

typedef VEC(struct pattern) patterns;

static bool is_line(const struct line *line, enum difference_line kind)
{
    return line->option->apply == difference_check_line && line->option->detail == kind;
}

static void add_patterns(const lines *list, patterns *out)
{
    vec_each (line, list) {
        strings words = {0};

        if (is_line(line, DIFFERENCE_LINE_LISTS) || is_line(line, DIFFERENCE_LINE_WARNS))
            values_split_words(line->value, &words);
        vec_each (word, &words)
            vec_push(out, (struct pattern){*word, is_line(line, DIFFERENCE_LINE_WARNS)});
        free(words.items);
    }
}

static void patterns_free(patterns *list)
{
    vec_each (pattern, list)
        free(pattern->glob);
    free(list->items);
}

static const struct pattern *find_pattern(const patterns *list, const char *name)
{
    for (size_t i = list->count; i-- > 0;)
        if (fnmatch(list->items[i].glob, name, 0) == 0)
            return &list->items[i];
    return NULL;
}

static bool is_dropped(const struct plan *plan, const char *name)
{
    const char *value = getenv(name);

    if (!value || !*value || plan_get(plan, name))
        return false;
    /* The box finds what it points to at the usual place. */
    vec_each (line, &plan->policy->lines) {
        const char *place =
            line->option->apply == values_path && line->option->detail == PATH_LOCATED_AT
                ? strstr(line->value, " to $")
                : NULL;
        const char *rest = place ? string_after(place + strlen(" to $"), name) : NULL;

        if (rest && strchr("/", *rest))
            return false;
    }
    return true;
}

bool left_out_looks_like_credential(const char *name)
{
    static const char *const words[] = {"KEY",      "APIKEY", "TOKEN", "SECRET",
                                        "PASSWORD", "PASS",   "AUTH",  "CREDENTIALS",
                                        "PAT",      "PASSWD", "COOKIE"};
    autofree char *padded = xasprintf("_%s_", name);

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        autofree char *word = xasprintf("_%s_", words[i]);
        if (strcasestr(padded, word))
            return true;
    }
    return false;
}

static void add_variable(enum difference_level level, const char *name, struct error what)
{
    vec_each (known, difference_list())
        if (known->level >= level && string_equal(known->subject, name))
            return;
    if (string_equal(name, "SSH_AUTH_SOCK"))
        difference_add(level, name, what, "add --ssh-agent");
    else if (left_out_looks_like_credential(name))
        difference_add(level, name, what, "add --secret %s@HOST, or --env %s for the real value",
                       name, name);
    else
        difference_add(level, name, what, "add --env %s", name);
}

static void add_variables(const struct plan *plan, const patterns *list, bool warns)
{
    for (char **entry = environ; list->count > 0 && *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        const struct pattern *pattern = find_pattern(list, name);

        if (pattern && pattern->warns == warns && is_dropped(plan, name))
            add_variable(warns ? DIFFERENCE_WARNS : DIFFERENCE_LISTED, name,
                         error_of("%s is set, but the box does not get it", name));
    }
}

/* Looks for $NAME, ${NAME} and {env:NAME}; and in TOML, which lists names, for "NAME". */
static void add_named(const struct plan *plan, const patterns *list, const char *file)
{
    const struct policy *policy = plan->policy;
    autofree char *place = places_expand(file, policy->workspace);
    autofree char *path = place ? policy_real_path(policy, place) : NULL;
    autotext struct text contents = {0};
    const char *leads = string_ends_with(file, ".toml") ? "$\"'" : "$:";

    if (!path || !host_read(path, HOST_CONTAINED, SETTINGS_MAX_FILE, &contents))
        return;
    for (const char *at = text_string(&contents); (at = strpbrk(at, leads)); at++) {
        const char *start = string_after(at, "${") ?: at + 1;
        size_t length = strspn(start, NAME_LETTERS);
        bool refers = *at == ':' ? at - contents.data >= 4 && string_after(at - 4, "{env")
                                 : *at == '$' || start[length] == *at;

        if (!refers || length == 0)
            continue;
        autofree char *name = xstrndup(start, length);
        if (!is_dropped(plan, name))
            continue;
        const struct pattern *pattern = find_pattern(list, name);
        autofree char *brief = places_abbreviate(path, policy->workspace);
        bool is_accepted = pattern && !pattern->warns && string_equal(pattern->glob, name);
        add_variable(is_accepted ? DIFFERENCE_LISTED : DIFFERENCE_WARNS, name,
                     error_of("%s refers to %s, which the box does not get", brief, name));
    }
}

void left_out_warn(const struct plan *plan)
{
    __attribute__((cleanup(patterns_free))) patterns list = {0};

    add_patterns(&plan->policy->lines, &list);
    vec_each (line, &plan->policy->lines)
        if (is_line(line, DIFFERENCE_LINE_NAMED))
            add_named(plan, &list, line->value);
    add_variables(plan, &list, true);
}

/* Whether any of a host path, which the agent looks for at `place`, is there in the box. */
static bool enters(const struct plan *plan, const char *place)
{
    autofree char *target = exposure_place(plan, "/", place);
    const struct mount *covering = plan_covering(plan, target);

    if (covering && covering->purpose != FOR_HOME && covering->kind != MOUNT_PRIVATE)
        return true;
    vec_each (mount, &plan->mounts)
        if (path_within(mount->target, target))
            return true;
    vec_each (item, &plan->policy->paths)
        if ((item->kind == PATH_COPY || item->kind == PATH_LOGIN || item->kind == PATH_HIDE) &&
            (path_within(item->path, place) || path_within(place, item->path)))
            return true;
    /* This project's part of the agent's history is copied in. */
    vec_each (line, &plan->policy->lines) {
        if (!string_equal(line->option->name, "history") || strstr(line->value, " as shared"))
            continue;
        autofree char *word = xstrndup(line->value, strcspn(line->value, " "));
        autofree char *history = places_expand(word, "/");
        if (history && path_within(history, place))
            return true;
    }
    vec_each (known, difference_list())
        if (path_within(known->subject, place))
            return true;
    return false;
}

static void add_files(const struct plan *plan, const char *pattern)
{
    autofree char *place = places_expand(pattern, plan->policy->workspace);
    autofree char *real = place ? policy_real_path(plan->policy, place) : NULL;
    autofree char *folder = place ? path_parent(place) : NULL;
    autostrings strings found = {0};

    if (real)
        values_find_matches(real, &found);
    vec_each (path, &found) {
        autofree char *wanted = path_join(folder, path_name(*path));
        autofree char *brief = places_abbreviate(*path, NULL);
        struct error what = error_of("the box does not get your %s", brief);
        autotext struct text word = {0};

        if (enters(plan, wanted))
            continue;
        text_add_shell(&word, string_equal(wanted, *path) ? *path : wanted);
        difference_add(DIFFERENCE_LISTED, *path, what, "add --%s %s, if the box may read it",
                       string_equal(wanted, *path) ? "ro" : "config", word.data);
    }
}

void left_out_list(const struct plan *plan)
{
    static struct policy scratch;
    static lines shipped;
    __attribute__((cleanup(patterns_free))) patterns list = {0};
    autofree char *path = xasprintf("%s/profiles/base/left-out.conf", install_data());
    struct error error;

    if (!source_read(&scratch, path, LAYER_BASE, &shipped, &error))
        die_error(&error);
    add_patterns(&shipped, &list);
    add_patterns(&plan->policy->lines, &list);
    add_variables(plan, &list, false);
    vec_each (pattern, &list)
        if (strchr(pattern->glob, '/'))
            add_files(plan, pattern->glob);
}
