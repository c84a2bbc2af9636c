/* SPDX-License-Identifier: MIT */
#include "policy/values.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "host/host.h"
#include "host/places.h"
#include "policy/proxy.h"

enum {
    MAX_LOG_DAYS = 36500,
};

static void *field(struct policy *policy, const struct line *line)
{
    return (char *)policy + line->option->detail;
}

/* The position of `word` in "a|b|c", or -1. */
static int position(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncasecmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

bool values_switch(struct policy *policy, const struct line *line, struct error *error)
{
    int index = *line->value ? position("no|yes|false|true|off|on|0|1", line->value) : 1;

    if (index < 0)
        return error_set(error, "%s takes yes or no, not \"%s\"", line->option->name, line->value);
    *(bool *)field(policy, line) = index % 2;
    return true;
}

bool values_choice(struct policy *policy, const struct line *line, struct error *error)
{
    int index = position(line->option->argument, line->value);

    if (index < 0)
        return error_set(error, "%s takes %s, not \"%s\"", line->option->name,
                         line->option->argument, line->value);
    *(int *)field(policy, line) = index;
    return true;
}

char *values_expand(const struct policy *policy, const struct line *line, const char *path,
                    struct error *error)
{
    bool typed = line->layer == LAYER_COMMAND_LINE || !policy->workspace;
    char *expanded = places_expand(path, typed ? policy->folder : policy->workspace);

    if (!expanded)
        error_set(error, "the variable in \"%s\" is not set to an absolute path", path);
    return expanded;
}

bool values_file(struct policy *policy, const struct line *line, struct error *error)
{
    char **path = field(policy, line);

    free(*path);
    *path = values_expand(policy, line, line->value, error);
    return *path != NULL;
}

void values_split_words(const char *list, strings *words)
{
    for (size_t length; *(list += strspn(list, " \t\r\n,")); list += length) {
        length = strcspn(list, " \t\r\n,");
        vec_push(words, xstrndup(list, length));
    }
}

bool values_words(struct policy *policy, const struct line *line, struct error *error)
{
    (void)error;
    values_split_words(line->value, field(policy, line));
    return true;
}

void values_find_matches(const char *pattern, strings *found)
{
    __attribute__((cleanup(strings_free))) strings folders = {0};
    autofree char *parent = path_parent(pattern);

    if (strpbrk(parent, "*?"))
        values_find_matches(parent, &folders);
    else
        vec_push(&folders, take_memory(&parent));
    vec_each (folder, &folders) {
        autodir DIR *listing = host_list(*folder, HOST_ANY);

        for (const struct dirent *entry; listing && (entry = file_next_entry(listing));)
            if (fnmatch(path_name(pattern), entry->d_name, FNM_PERIOD) == 0)
                vec_push(found, path_join(*folder, entry->d_name));
    }
    strings_sort(found);
}

/* What stands between the line's two paths, if its key takes two. */
static const char *joiner_of(const struct line *line)
{
    enum path_kind kind = (enum path_kind)line->option->detail;
    bool conditional =
        kind == PATH_PROTECT_IF_EXISTS || kind == PATH_HOLD_IF_EXISTS || kind == PATH_TOOLCHAIN;

    return kind == PATH_LOCATED_AT ? " to " : conditional ? " if " : NULL;
}

char *values_first_path(const struct line *line)
{
    const char *joiner = joiner_of(line);
    const char *keyword = joiner ? strstr(line->value, joiner) : NULL;
    char *copy = xstrndup(line->value, keyword ? (size_t)(keyword - line->value) : SIZE_MAX);
    const char *trimmed = string_trim(copy);

    return memmove(copy, trimmed, strlen(trimmed) + 1);
}

bool values_path(struct policy *policy, const struct line *line, struct error *error)
{
    enum path_kind kind = (enum path_kind)line->option->detail;
    const char *joiner = joiner_of(line);
    const char *keyword = joiner ? strstr(line->value, joiner) : NULL;

    if (kind == PATH_LOCATED_AT && !keyword)
        return error_set(error, "expected PATH to PLACE, not \"%s\"", line->value);
    autofree char *written = values_first_path(line);
    autofree char *condition = keyword ? xstrdup(keyword + strlen(joiner)) : NULL;
    char *parts[] = {written, condition ? string_trim(condition) : NULL};
    struct policy_path entry = {
        .kind = kind,
        .folder = string_ends_with(parts[0], "/"),
        .origin = line->origin,
        .layer = line->layer,
    };
    char **results[] = {&entry.path, &entry.condition};

    for (size_t i = 0; i < ARRAY_LEN(parts) && parts[i]; i++) {
        bool beside_tool = kind >= PATH_TOOLCHAIN && string_after(parts[i], "..");
        *results[i] =
            beside_tool ? xstrdup(parts[i]) : values_expand(policy, line, parts[i], error);
        if (!*results[i]) {
            /* Profiles name places that a user may not have. */
            free(entry.path);
            return line->option->flags & OPTION_FOR_PROFILES;
        }
    }
    vec_push(&policy->paths, entry);
    return true;
}

bool values_limit(struct policy *policy, const struct line *line, struct error *error)
{
    enum limit_kind kind = (enum limit_kind)line->option->detail;

    policy->limits[kind].written = line->value;
    return limit_parse(kind, line->option->name, line->value, &policy->limits[kind].amount, error);
}

static bool add_variable(struct policy *policy, const struct line *line, const char *name,
                         const char *value, struct error *error)
{
    if (!*name || isdigit((unsigned char)*name) ||
        name[strspn(name, value ? NAME_LETTERS : NAME_LETTERS "*?[]!-")])
        return error_set(error, "\"%.40s\" is not a variable's name; expected NAME or NAME=VALUE",
                         name);
    vec_push(&policy->variables,
             (struct policy_variable){xstrdup(name), value ? xstrdup(value) : NULL, line->origin,
                                      line->layer});
    return true;
}

bool values_variable(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings names = {0};
    autofree char *copy = xstrdup(line->value);
    char *value = strchr(copy, '=');

    if (!value) {
        values_split_words(copy, &names);
        vec_each (name, &names)
            if (!add_variable(policy, line, *name, NULL, error))
                return false;
        return true;
    }
    *value++ = '\0';
    /* On the command line the shell has already dealt with blanks and quotes. */
    if (line->layer != LAYER_COMMAND_LINE) {
        value += string_ends_with(copy, " ") ? strspn(value, " \t") : 0;
        size_t length = strlen(value);
        if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value) {
            value[length - 1] = '\0';
            value++;
        }
    }
    return add_variable(policy, line, string_trim(copy), value, error);
}

bool values_unset_variables(struct policy *policy, const struct line *line, struct error *error)
{
    values_split_words(line->value, &policy->unset_variables);
    vec_each (glob, &policy->unset_variables)
        if (strchr("!-", **glob) || (*glob)[strspn(*glob, NAME_LETTERS "*?[]!-")])
            return error_set(error, "\"%.*s\" is not a name, or a pattern such as *_TOKEN",
                             (int)strcspn(*glob, "=") + (strchr(*glob, '=') != NULL), *glob);
    return true;
}

bool values_kept_fds(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings words = {0};

    values_split_words(line->value, &words);
    vec_each (word, &words) {
        uint64_t number;
        bool known = false;

        if (!string_to_number(*word, INT_MAX, &number))
            return error_set(error, "expected a descriptor's number, not \"%.40s\"", *word);
        vec_each (fd, &policy->kept_fds)
            known |= *fd == (int)number;
        if (!known && number > STDERR_FILENO)
            vec_push(&policy->kept_fds, (int)number);
    }
    return true;
}

bool values_log(struct policy *policy, const struct line *line, struct error *error)
{
    free(policy->log);
    policy->log = string_equal(line->value, "-") ? xstrdup("/dev/stdout")
                                                 : values_expand(policy, line, line->value, error);
    return policy->log != NULL;
}

bool values_seccomp(struct policy *policy, const struct line *line, struct error *error)
{
    static const char *const names[] = {"default", "strict", "nested"};
    int index = position("default|strict|nested", line->value);
    autofree char *chosen = (size_t)index < ARRAY_LEN(names)
                                ? xstrdup(names[index])
                                : values_expand(policy, line, line->value, error);

    if (!chosen)
        return false;
    if (index < 0 && !path_exists(chosen))
        return error_set(error, "seccomp takes default, strict, nested or a file; \"%s\" is none",
                         line->value);
    if (index < 0)
        vec_push(&policy->files, xstrdup(chosen));
    free(policy->seccomp);
    policy->seccomp = take_memory(&chosen);
    return true;
}

bool values_rule(struct policy *policy, const struct line *line, struct error *error)
{
    struct rule *rule = rule_parse(line->value, (enum rule_effect)line->option->detail, error);

    if (!rule)
        return false;
    rule->origin = line->origin;
    return ruleset_add(&policy->rules, rule, error);
}

bool values_ceiling(struct policy *policy, const struct line *line, struct error *error)
{
    struct rule *rule = rule_parse(line->value, RULE_ALLOW, error);

    if (!rule)
        return false;
    rule->origin = line->origin;
    return ruleset_add(&policy->ceiling, rule, error);
}

bool values_proxy(struct policy *policy, const struct line *line, struct error *error)
{
    bool none = strcasecmp(line->value, "none") == 0;
    struct proxy proxy = {0};

    if (!none && !proxy_parse(line->value, &proxy, error))
        return false;
    proxy_free(&proxy);
    free(policy->proxy);
    policy->proxy = xstrdup(none ? "" : line->value);
    return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
    uint64_t number = 0;
    bool valid = string_to_number(text, UINT16_MAX, &number) && number > 0;

    *port = (uint16_t)number;
    return valid;
}

bool values_parse_publication(const char *word, struct publication *wanted, struct error *error)
{
    const char *colon = strchr(word, ':');
    autofree char *outer = xstrndup(word, strcspn(word, ":"));

    if (!parse_port(outer, &wanted->host_port) ||
        !parse_port(colon ? colon + 1 : word, &wanted->port))
        return error_set(
            error, "expected PORT or HOSTPORT:PORT, each from 1 to 65535, not \"%.80s\"", word);
    return true;
}

static bool add_publication(struct policy *policy, const struct line *line, const char *word,
                            struct error *error)
{
    struct publication wanted = {.origin = line->origin};

    if (!values_parse_publication(word, &wanted, error))
        return false;
    vec_each (earlier, &policy->published) {
        if (earlier->host_port == wanted.host_port) {
            *earlier = wanted;
            return true;
        }
    }
    if (policy->published.count == MAX_PUBLISHED)
        return error_set(error, "%d ports may be published at most", MAX_PUBLISHED);
    vec_push(&policy->published, wanted);
    return true;
}

bool values_publish(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(strings_free))) strings words = {0};

    values_split_words(line->value, &words);
    vec_each (word, &words)
        if (!add_publication(policy, line, *word, error))
            return false;
    return words.count > 0 || error_set(error, "expected PORT or HOSTPORT:PORT");
}

bool values_keep_logs(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *digits = xstrndup(line->value, strspn(line->value, "0123456789"));
    const char *unit = line->value + strlen(digits) + strspn(line->value + strlen(digits), " \t");
    uint64_t days = KEEP_LOGS_FOREVER;

    if (line->layer != LAYER_SYSTEM && line->layer != LAYER_USER)
        return error_set_with_fix(
            error,
            error_of("keep-logs governs the logs of every project, so no single run can set it"),
            "put it in ~/.config/agentjail/agentjail.conf");
    if (strcasecmp(line->value, "forever") != 0 &&
        (!string_to_number(digits, MAX_LOG_DAYS, &days) || days == 0 ||
         position("|d|day|days", unit) < 0))
        return error_set(error, "keep-logs takes 1 to %d days, as in 90d, or forever; not \"%s\"",
                         MAX_LOG_DAYS, line->value);
    policy->keep_logs_days = (unsigned)days;
    return true;
}

bool values_written_line(struct policy *policy, const struct line *line, struct error *error)
{
    const char *with = strstr(line->value, " with ");
    autofree char *written = with ? xstrndup(line->value, (size_t)(with - line->value)) : NULL;
    autofree char *path = with ? values_expand(policy, line, string_trim(written), error) : NULL;

    if (!path || !path_within(path, places_home()) || string_equal(path, places_home()) ||
        strstr(path, "/.."))
        return error_set(error, "expected PATH with LINE, where PATH is a file in the home");
    vec_push(&policy->written_lines,
             (struct policy_written_line){take_memory(&path), xstrdup(with + strlen(" with ")),
                                          line->origin});
    return true;
}

bool values_preset_only(struct policy *policy, const struct line *line, struct error *error)
{
    (void)policy;
    return error_set(error, "\"%s\" is for presets only", line->option->name);
}
