/* SPDX-License-Identifier: MIT */
#include "policy/load.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/path.h"
#include "base/policy_syntax.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/apply.h"
#include "policy/difference.h"
#include "policy/inner_sandbox.h"
#include "policy/machine.h"
#include "policy/misread.h"
#include "policy/options.h"
#include "policy/profile.h"
#include "policy/provider.h"
#include "policy/shorthand.h"
#include "policy/source.h"
#include "policy/tool_settings.h"
#include "policy/trust.h"
#include "policy/untrusted.h"
#include "policy/values.h"

enum {
    LAYER_COUNT = LAYER_COMMAND_LINE + 1,
    MAX_FILES = 64,
    DEFAULT_LOG_DAYS = 30,
};

static const char *const base_files[] = {"system", "environment", "project", "user", "toolchains"};

static struct error locked;
static struct policy *loading;
static const lines *unapplied_machine;

static _Noreturn void die_at(const struct line *line, const struct error *cause)
{
    struct error error;

    policy_blame(line, cause, &error);
    die_error(&error);
}

/* Reads a file into `out`. The lines of a file that a "policy" line names follow that line. */
static void read_file(struct policy *policy, const char *path, enum layer layer, lines *out,
                      const struct line *named_by)
{
    struct error error;
    lines own = {0};

    if (policy->files.count >= MAX_FILES)
        die("%s: more than %d policy files are read; do they name each other?", path, MAX_FILES);
    if (!source_read(policy, path, layer, &own, &error)) {
        if (named_by && named_by->layer != LAYER_COMMAND_LINE)
            die_at(named_by, &error);
        die_error(&error);
    }
    vec_each (line, &own) {
        vec_push(out, *line);
        if (string_equal(line->option->name, "policy")) {
            autofree char *included = values_expand(policy, line, line->value, &error);
            if (!included)
                die_at(line, &error);
            read_file(policy, included, layer, out, line);
        }
    }
    free(own.items);
}

static void read_if_there(struct policy *policy, const char *path, enum layer layer, lines *out)
{
    if (source_may_exist(path))
        read_file(policy, path, layer, out, NULL);
}

/* The first line that sets a locked key is refused once the machine's own lines have applied. */
static void note_locked(const struct policy *policy, const lines *list, size_t first)
{
    for (size_t i = first; i < list->count && !*locked.what; i++)
        if (!machine_permits(policy, list->items[i].option->name, &locked))
            policy_blame(&list->items[i], &locked, &locked);
}

static void read_machine(struct policy *policy, lines *out)
{
    if (!machine_folder())
        return;
    __attribute__((cleanup(strings_free))) strings files = {0};
    autofree char *first = path_join(machine_folder(), "agentjail.conf");
    autofree char *folder = path_join(machine_folder(), "conf.d");

    read_if_there(policy, first, LAYER_SYSTEM, out);
    source_add_folder(folder, &files);
    vec_each (path, &files)
        read_file(policy, *path, LAYER_SYSTEM, out, NULL);
    machine_read_locks(policy, out);
    vec_each (lock, &policy->locks)
        if (!options_find(lock->key))
            die("%s: there is no key \"%.80s\" to lock (did you mean \"%s\"?)", lock->origin,
                lock->key, options_nearest(lock->key));
}

static void choose_workspace(struct policy *policy, const struct line *line)
{
    struct error error;

    if (!line)
        return;
    autofree char *named = places_expand(line->value, policy->folder);
    autowalk struct path_walk walk = path_walk(named ? named : line->value);
    if (walk.missing || !S_ISDIR(walk.info.st_mode)) {
        error_set(&error, "cannot use %s as the workspace: %s", line->value,
                  strerror(walk.missing ? walk.error : ENOTDIR));
        die_at(line, &error);
    }
    if (host_planted_link(&walk)) {
        error_set_with_fix(&error,
                           error_of("a box could have made the link %s, which leads to %s",
                                    host_planted_link(&walk), walk.path),
                           "if you mean that, name it instead");
        die_at(line, &error);
    }
    free(policy->workspace);
    policy->workspace = take_memory(&walk.path);
}

/* The shell's `cd` follows a planted link too, and only PWD shows that it did. */
static void check_way_to_folder(const struct policy *policy)
{
    const char *spelled = getenv("PWD");
    bool chose_workspace = path_within(policy->folder, policy->workspace) ||
                           path_within(policy->workspace, policy->folder);

    if (!chose_workspace || !spelled || *spelled != '/' || string_equal(spelled, policy->folder))
        return;
    autowalk struct path_walk walk = path_walk(spelled);
    if (string_equal(walk.path, policy->folder) && host_planted_link(&walk) &&
        !host_trusts_walk(&walk, HOST_CONTAINED, NULL))
        die_with_fix(error_of("a box could have made the link %s, by which you came to %s",
                              host_planted_link(&walk), policy->folder),
                     "if you mean to work there, run `cd -P .` first");
}

static void read_project(struct policy *policy, lines *out)
{
    autotext struct text contents = {0};
    struct error error;
    lines all = {0};

    if (!trust_read(policy->workspace, &contents, &error)) {
        if (*error.what)
            die_error(&error);
        return;
    }
    bool trusted = trust_covers(policy->workspace, &contents);
    if (!(trusted ? source_parse : source_parse_untrusted)(&contents, TRUST_FILE, LAYER_PROJECT,
                                                           &all, &error))
        die_error(&error);
    vec_each (line, &all) {
        if (trusted && !trust_permits(line, &error))
            die_error(&error);
        if (trusted || (line->option->flags & OPTION_TIGHTENS)) {
            vec_push(out, *line);
        } else {
            policy->trust_command =
                policy->workspace_named ? "agentjail trust --workspace DIR" : "agentjail trust";
            free(line->value);
            free(line->origin);
        }
    }
    free(all.items);
}

static void read_profile(struct policy *policy, const struct line *chosen, lines *out)
{
    const char *name = chosen            ? chosen->value
                       : policy->command ? path_name(*policy->command)
                                         : NULL;

    if (!name || strcasecmp(name, "none") == 0)
        return;
    __attribute__((cleanup(strings_free))) strings files = {0};
    profile_find(name, &files);
    if (files.count > 0) {
        policy->profile = xstrdup(name);
        vec_each (path, &files) {
            size_t first = out->count;

            read_file(policy, *path, LAYER_PROFILE, out, NULL);
            if (machine_owns(*path))
                continue;
            note_locked(policy, out, first);
            if (!*locked.what && !machine_permits(policy, "profile", &locked))
                error_set_because(&locked, &locked, "%s", *path);
        }
    } else if (chosen) {
        autofree char *known = source_list("profiles", "profiles", "");
        struct error error;
        error_set(&error, "unknown profile \"%s\" (there are: %s, none)", name, known);
        die_at(chosen, &error);
    }
}

static bool is_list_of_paths(const struct policy *policy, const struct line *line)
{
    struct error unset;

    if (!strpbrk(line->value, "\r\n") ||
        (line->option->apply != values_path && !string_equal(line->option->name, "hide-glob") &&
         !string_ends_with(line->option->name, "-try")))
        return false;
    autofree char *whole = values_expand(policy, line, line->value, &unset);
    return line->value[strspn(line->value, " \t\r\n")] && (!whole || !path_exists(whole));
}

/* A list of paths, as from `--hide "$(git ls-files '*.pem')"`, becomes a line for each. */
static void add_argument(const struct policy *policy, const struct line *line, lines *out)
{
    __attribute__((cleanup(strings_free))) strings paths = {0};

    if (!is_list_of_paths(policy, line)) {
        vec_push(out, *line);
        return;
    }
    syntax_split(line->value, strlen(line->value), &paths);
    vec_each (item, &paths) {
        const char *path = string_trim(*item);

        if (*path && !string_after(path, "# "))
            vec_push(out, (struct line){line->option, xstrdup(path), line->origin, line->layer});
    }
}

/* Whoever put a policy in the folder that they work in expects it to hold there. */
static void check_inner_policies(const struct policy *policy, const char *folder)
{
    if (!path_within(folder, policy->workspace) || string_equal(folder, policy->workspace))
        return;
    autofree char *parent = path_parent(folder);
    autofree char *path = path_join(folder, TRUST_FILE);
    struct stat info;

    if (!strings_contain(&policy->files, path) && stat(path, &info) == 0 && S_ISREG(info.st_mode))
        difference_add(DIFFERENCE_WARNS, path,
                       error_of("%s is not read, as it is not at the top of the workspace", path),
                       "move its lines to the top, or use --workspace or --policy");
    check_inner_policies(policy, parent);
}

static void read_layers(struct policy *policy, const struct arguments *arguments, lines *layers)
{
    autofree char *user_file = path_join(places_config(), "agentjail.conf");
    struct error error;

    choose_workspace(policy, policy_last_line(&arguments->lines, 1, "workspace"));
    read_machine(policy, &layers[LAYER_SYSTEM]);
    read_if_there(policy, user_file, LAYER_USER, &layers[LAYER_USER]);
    vec_each (line, &arguments->lines) {
        add_argument(policy, line, &layers[LAYER_COMMAND_LINE]);
        if (string_equal(line->option->name, "policy")) {
            autofree char *path = values_expand(policy, line, line->value, &error);
            if (!path)
                die_at(line, &error);
            read_file(policy, path, LAYER_FILE, &layers[LAYER_FILE], line);
        }
    }
    const struct line *named = policy_last_line(layers, LAYER_COUNT, "workspace");
    choose_workspace(policy, named);
    check_way_to_folder(policy);
    autofree char *approved = trust_hosts_path(policy->workspace);
    read_if_there(policy, approved, LAYER_USER, &layers[LAYER_USER]);
    policy->workspace_named = named != NULL;
    read_project(policy, &layers[LAYER_PROJECT]);
    check_inner_policies(policy, policy->folder);
    for (size_t i = LAYER_SYSTEM + 1; i < LAYER_COUNT; i++)
        note_locked(policy, &layers[i], 0);
    read_profile(policy, policy_last_line(layers, LAYER_COUNT, "profile"), &layers[LAYER_PROFILE]);
    for (size_t i = 0; i < ARRAY_LEN(base_files); i++) {
        autofree char *path = xasprintf("%s/profiles/base/%s.conf", install_data(), base_files[i]);
        read_file(policy, path, LAYER_BASE, &layers[LAYER_BASE], NULL);
    }
    if (policy->profile || policy_last_line(layers, LAYER_COUNT, "dotenv")) {
        autofree char *path = path_join(install_data(), "profiles/base/tokens.conf");
        read_file(policy, path, LAYER_BASE, &layers[LAYER_BASE], NULL);
    }
}

/* A preset must not trust a file or a program that a later line lets the box write. */
static void find_writable(struct policy *policy, const lines *layer)
{
    struct error unset;

    vec_each (line, layer) {
        autofree char *path =
            string_equal(line->option->name, "rw") || string_equal(line->option->name, "rw-try")
                ? values_expand(policy, line, line->value, &unset)
                : NULL;
        autofree char *real = path ? path_canonical(path) : NULL;
        if (real && (string_equal(line->option->name, "rw") || path_exists(real)))
            host_add_writable(real);
    }
}

static bool is_allow_rule(const struct rule *rule, const void *context)
{
    (void)context;
    return rule_allows(rule);
}

static struct policy *new_policy(char **command, const char *workspace)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));

    policy->command = command;
    policy->workspace = xstrdup(workspace);
    policy->seccomp = xstrdup("default");
    policy->keep_logs_days = DEFAULT_LOG_DAYS;
    policy->folder = getcwd(NULL, 0);
    if (!policy->folder)
        die_errno("cannot tell the current folder");
    return policy;
}

static bool affects_claims(const struct option_spec *option)
{
    return option->apply == inner_sandbox_check || string_equal(option->name, "home") ||
           (option->apply == values_path && option->detail == PATH_LOCATED_AT);
}

struct policy *policy_load_claims(const char *profile, const char *workspace)
{
    struct policy *policy = new_policy(NULL, workspace);
    struct line chosen[] = {
        {options_find("profile"), xstrdup(profile), xstrdup(ORIGIN_COMMAND_LINE),
         LAYER_COMMAND_LINE},
        {options_find("workspace"), xstrdup(workspace), xstrdup(ORIGIN_COMMAND_LINE),
         LAYER_COMMAND_LINE},
    };
    lines layers[LAYER_COUNT] = {0};
    struct error error;

    read_layers(policy, &(struct arguments){.lines = {chosen, ARRAY_LEN(chosen)}}, layers);
    host_add_writable(policy->workspace);
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        vec_each (line, &layers[i]) {
            if (!affects_claims(line->option))
                vec_push(&policy->lines, *line);
            else if (!policy_apply(policy, *line, &error))
                die_error(&error);
        }
        free(layers[i].items);
    }
    inner_sandbox_settle(policy);
    untrusted_close();
    return policy;
}

/* These would otherwise undo a lock with the caller's variables. */
static void settle_proxy(struct policy *policy)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY",
                                        "all_proxy",   "ALL_PROXY",   "no_proxy",   "NO_PROXY"};
    const struct lock *lock = machine_lock_on(policy, "proxy");

    for (size_t i = 0; lock && i < ARRAY_LEN(names); i++) {
        if (getenv(names[i]))
            difference_add(DIFFERENCE_LISTED, names[i],
                           error_of("%s is ignored: %s locks the proxy", names[i], lock->origin),
                           "ask whoever manages this machine");
        unsetenv(names[i]);
    }
}

/* The rule matches nothing. It tells whatever asks if any host may be reached that one may. */
static void settle_audit(struct policy *policy)
{
    struct error error;

    policy->audit &= !policy->offline;
    if (!policy->audit)
        return;
    struct rule *rule = rule_parse("*", RULE_ALLOW, &error);
    rule->ports.count = 0;
    rule->origin = policy_last_line(&policy->lines, 1, "audit")->origin;
    if (!ruleset_add(&policy->rules, rule, &error))
        die_error(&error);
}

struct policy *policy_load_locks(const char *workspace)
{
    struct policy *policy = new_policy(NULL, workspace);

    read_machine(policy, &policy->lines);
    return policy;
}

static void apply_remaining(const struct arguments *arguments, const char *key)
{
    const struct line *line = policy_last_line(&arguments->lines, 1, key);
    struct error ignored;

    if (!line || !machine_permits(loading, key, &ignored))
        line = unapplied_machine ? policy_last_line(unapplied_machine, 1, key) : NULL;
    if (line)
        line->option->apply(loading, line, &ignored);
}

struct policy *policy_load_remains(const struct arguments *arguments)
{
    if (!loading || loading->settled)
        return loading;
    host_add_writable(loading->workspace);
    apply_remaining(arguments, "log");
    apply_remaining(arguments, "syslog");
    return loading;
}

struct policy *policy_load(const struct arguments *arguments, const char *workspace)
{
    struct policy *policy = new_policy(arguments->command, workspace);
    lines layers[LAYER_COUNT] = {0};
    struct error error;

    loading = policy;
    unapplied_machine = &layers[LAYER_SYSTEM];
    read_layers(policy, arguments, layers);
    host_add_writable(policy->workspace);
    for (size_t i = 0; i < LAYER_COUNT; i++)
        find_writable(policy, &layers[i]);
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        if (!shorthand_expand(policy, &layers[i], &error))
            die_error(&error);
        vec_each (line, &layers[i])
            if (!policy_apply(policy, *line, &error))
                die_error(&error);
        free(layers[i].items);
        if (i == LAYER_SYSTEM)
            unapplied_machine = NULL;
        if (i == LAYER_SYSTEM && *locked.what)
            die_error(&locked);
    }
    settle_proxy(policy);
    settle_audit(policy);
    inner_sandbox_settle(policy);
    if (!tool_settings_carry(policy, &error) || !provider_settle(policy, &error) ||
        !misread_check(policy, &error))
        die_error(&error);
    untrusted_close();
    if (policy->offline)
        ruleset_remove(&policy->rules, is_allow_rule, NULL);
    policy->settled = true;
    return policy;
}
