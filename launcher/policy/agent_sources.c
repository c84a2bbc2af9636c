/* SPDX-License-Identifier: MIT */
#include "policy/agent_sources.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/host.h"
#include "host/places.h"
#include "policy/agent.h"
#include "policy/clauses.h"
#include "policy/untrusted.h"
#include "policy/values.h"

enum {
    MAX_DEPTH = 8, /* of braces */
};

bool agent_sources_check(struct policy *policy, const struct line *line, struct error *error)
{
    autoclauses struct clauses clauses = clauses_split(line->value);
    const strings *format = &clauses.words[CLAUSE_AS];
    bool valid = line->option->detail == AGENT_SOURCE_FILE
                     ? !format->count || strings_contain(format, "jsonc")
                     : strchr(clauses.head, '=') || strstr(clauses.head, "{}");

    (void)policy;
    return valid ||
           error_set(error, "expected %s, not \"%s\"", line->option->argument, line->value);
}

strings agent_sources_options(const struct policy *policy, const strings *names, bool take_value)
{
    /* Short options are too common to be told from those of a wrapper, such as a shell. */
    bool is_agent = agent_is_command(policy);
    strings found = {0};

    for (char **word = policy->command; word && *word; word++) {
        if (is_agent && string_equal(*word, "--"))
            break;
        vec_each (option, names) {
            const char *rest = string_after(*word, *option);
            bool is_short = !string_after(*option, "--");

            if (!rest || (is_short && !is_agent) || (*rest && !take_value))
                continue;
            if (!*rest)
                vec_push(&found, xstrdup(take_value && word[1] ? word[1] : ""));
            else if (*rest == '=' || is_short)
                vec_push(&found, xstrdup(rest + (*rest == '=')));
        }
    }
    return found;
}

/* Whether the command has "OPTION"; or for "OPTION!=WORD", has it with a list that lacks WORD. */
static bool is_excluded(const struct policy *policy, const char *condition)
{
    const char *word = strstr(condition, "!=");
    autofree char *option = xstrndup(condition, word ? (size_t)(word - condition) : SIZE_MAX);
    autostrings strings values =
        agent_sources_options(policy, &(strings){&option, 1}, word != NULL);

    return values.count > 0 && (!word || !strstr(values.items[values.count - 1], word + 2));
}

static const char *get_variable(const struct agent_sources *sources, const char *name)
{
    const char *value = getenv(name);

    vec_each (variable, &sources->policy->variables)
        if (variable->value && string_equal(variable->name, name))
            value = variable->value;
    return settings_get(&sources->known, "env.%s", name)
               ?: value ?: settings_get(&sources->known, SETTINGS_DOTENV "%s", name);
}

const char *agent_sources_get(const struct agent_sources *sources, const char *references,
                              char **used)
{
    static char literal[SETTINGS_MAX_KEY];
    autofree char *copy = xstrdup(references);

    for (char *rest = copy, *reference; (reference = strsep(&rest, "|"));) {
        if (*reference == '\'') {
            string_copy(literal, sizeof(literal), reference + 1);
            literal[strcspn(literal, "'")] = '\0';
            return literal;
        }
        const char *value = *reference == '$' ? get_variable(sources, reference + 1)
                                              : settings_get(&sources->known, "%s", reference);
        if (!value || !*value)
            continue;
        if (used) {
            free(*used);
            *used = xstrdup(reference);
        }
        return value;
    }
    return NULL;
}

char *agent_sources_expand(const struct agent_sources *sources, const char *template,
                           const char *argument, char **used)
{
    autotext struct text out = {0};
    size_t starts[MAX_DEPTH];
    size_t depth = 0;

    for (const char *at = template; *at; at++) {
        if (string_after(at, "{}")) {
            text_add(&out, argument);
            at++;
        } else if (*at == '{' && depth < MAX_DEPTH) {
            starts[depth++] = out.length;
        } else if (*at == '}' && depth > 0) {
            const char *value =
                agent_sources_get(sources, text_string(&out) + starts[--depth], used);

            if (!value)
                return NULL;
            out.length = starts[depth];
            text_add(&out, value);
        } else {
            text_add_bytes(&out, at, 1);
        }
    }
    return text_take(&out);
}

static void add_source(struct agent_sources *sources, const settings *list, const char *name,
                       bool by_project)
{
    const char *escaped = vec_push(&sources->names, string_escaped(name));

    if (sources->visit)
        sources->visit(sources, list, escaped, by_project);
    sources->project_matters |= by_project && list->count > 0;
    for (size_t i = 0; (!by_project || sources->with_project) && i < list->count; i++) {
        settings_add(&sources->known, list->items[i].key, list->items[i].value);
        settings_add(&sources->origins, list->items[i].key, escaped);
    }
}

static bool is_hidden(const struct policy *policy, const char *path)
{
    vec_each (item, &policy->paths)
        if (item->kind == PATH_HIDE && path_within(path, item->path))
            return true;
    return false;
}

static bool is_login(const struct policy *policy, const char *path)
{
    vec_each (item, &policy->paths) {
        autofree char *real =
            item->kind == PATH_LOGIN ? policy_real_path(policy, item->path) : NULL;

        if (string_equal(real, path))
            return true;
    }
    return false;
}

/* A box's sign-in can put any field into a login, so that says only which accounts there are. */
static void keep_account_types(settings *list)
{
    settings kept = {0};

    vec_each (setting, list)
        if (string_equal(strchr(setting->key, '.'), ".type"))
            settings_add(&kept, setting->key, setting->value);
    settings_free(list);
    *list = kept;
}

enum author {
    AUTHOR_USER, /* unless a box could have written the file */
    AUTHOR_PROJECT,
    AUTHOR_COMMAND_LINE, /* the user named it for this run, as with --policy */
};

void agent_sources_note_keys(struct agent_sources *sources, const char *value)
{
    for (const char *at = value; (at = strpbrk(at, "{|"));) {
        at += 1 + (at[1] == '$');
        if (strspn(at, NAME_LETTERS) > 0)
            vec_push(&sources->keywords, xstrndup(at, strspn(at, NAME_LETTERS)));
    }
}

/* Most settings say nothing that the caller wants, and then a start needs no scanner. */
static bool may_matter(const struct agent_sources *sources, const char *text)
{
    vec_each (keyword, &sources->keywords)
        if (strstr(text, *keyword))
            return true;
    return sources->word && strcasestr(text, sources->word);
}

static enum settings_format format_of(const char *path, bool comments)
{
    if (string_ends_with(path, "/.env"))
        return SETTINGS_FORMAT_DOTENV;
    if (string_ends_with(path, ".toml"))
        return SETTINGS_FORMAT_TOML;
    return comments || string_ends_with(path, ".jsonc") ? SETTINGS_FORMAT_JSONC
                                                        : SETTINGS_FORMAT_JSON;
}

static void add_file(struct agent_sources *sources, const char *path, bool comments,
                     enum author author)
{
    struct policy *policy = sources->policy;
    autofree char *name = places_abbreviate(path, policy->workspace);
    autotext struct text contents = {0};
    autosettings settings list = {0};

    if (is_hidden(policy, path))
        return;
    if (!host_read(path, HOST_CONTAINED, SETTINGS_MAX_FILE, &contents)) {
        if (errno == EFBIG || errno == EXDEV)
            sources->unreadable = vec_push(&sources->names, string_escaped(name));
        return;
    }
    struct settings_request request = {format_of(path, comments), text_string(&contents)};
    bool matters = may_matter(sources, request.text);
    /* An escape can spell any key. */
    if ((matters || strstr(request.text, "\\u")) && !untrusted_settings(request, name, &list)) {
        if (sources->word)
            settings_add(&list, "", request.text);
        else if (matters)
            sources->unreadable = vec_push(&sources->names, string_escaped(name));
    }
    if (list.count > 0 && is_login(policy, path))
        keep_account_types(&list);
    /* As a policy file it is write-protected, so this box cannot choose for the next one. */
    if (author == AUTHOR_COMMAND_LINE && !strings_contain(&policy->files, path))
        vec_push(&policy->files, xstrdup(path));
    /*
     * An earlier box could still have written it, so it must not route a key. It counts for the
     * inner sandbox, which is announced, since `agentjail trust` does not see the command line.
     */
    bool is_vouched = author == AUTHOR_COMMAND_LINE && sources->visit;
    add_source(sources, &list, name,
               author == AUTHOR_PROJECT || (!is_vouched && !host_trusts(path, HOST_TRUSTED, NULL)));
}

/* The agent may have saved a setting in its kept home since the real file was copied there. */
static void add_kept_copy(struct agent_sources *sources, const char *name, const char *real,
                          bool comments)
{
    const struct policy *policy = sources->policy;
    autofree char *state = places_workspace_state(policy->workspace);
    autofree char *copy = xasprintf("%s/homes/%s/%s", state, policy->profile ?: "none", name);
    struct stat kept;
    struct stat own;

    if (policy->home == HOME_KEEP && lstat(copy, &kept) == 0 &&
        (stat(real, &own) < 0 || own.st_ctim.tv_sec < kept.st_ctim.tv_sec ||
         (own.st_ctim.tv_sec == kept.st_ctim.tv_sec && own.st_ctim.tv_nsec < kept.st_ctim.tv_nsec)))
        add_file(sources, copy, comments, AUTHOR_PROJECT);
}

/* A project's file is read at the workspace's top, and in each folder down to `folder`. */
static void add_files(struct agent_sources *sources, const char *name, const char *folder,
                      bool comments)
{
    const struct policy *policy = sources->policy;
    bool relative = !strchr("/~$", *name);
    autofree char *parent = path_parent(folder);
    autofree char *path = places_expand(name, folder);
    autofree char *real = path ? policy_real_path(policy, path) : NULL;
    autostrings strings found = {0};

    if (relative && !string_equal(parent, folder) && path_within(parent, policy->workspace))
        add_files(sources, name, parent, comments);
    if (real && !relative && strchr(name, '*'))
        values_find_matches(real, &found);
    else if (real)
        vec_push(&found, xstrdup(real));
    vec_each (file, &found)
        add_file(sources, *file, comments, relative ? AUTHOR_PROJECT : AUTHOR_USER);
    if (real && sources->kept_copies && string_after(name, "~/"))
        add_kept_copy(sources, name + strlen("~/"), real, comments);
}

void agent_sources_add_files(struct agent_sources *sources, const char *name, const char *folder)
{
    add_files(sources, name, folder, true);
}

/* Parses a setting from the profile or the command line. A plain KEY=VALUE needs no scanner. */
static void parse_inline(char *text, bool is_json, settings *list)
{
    struct settings_request request = {is_json ? SETTINGS_FORMAT_JSON : SETTINGS_FORMAT_TOML, text};
    char *value = text;

    if (strpbrk(text, "{[\n\\#")) {
        untrusted_settings(request, "the agent's command line", list);
        return;
    }
    for (char *quote = text; (quote = strpbrk(quote, "\"'"));)
        memmove(quote, quote + 1, strlen(quote));
    char *key = strsep(&value, "=");
    if (value)
        settings_add(list, string_trim(key), string_trim(value));
}

void agent_sources_add_line(struct agent_sources *sources, const struct line *line)
{
    const struct policy *policy = sources->policy;
    autoclauses struct clauses clauses = clauses_split(line->value);
    const strings *with = &clauses.words[CLAUSE_WITH];
    autostrings strings arguments = agent_sources_options(policy, with, strstr(clauses.head, "{}"));
    bool comments = clauses.words[CLAUSE_AS].count > 0;
    bool inside = path_within(policy->folder, policy->workspace);

    vec_each (condition, &clauses.words[CLAUSE_UNLESS])
        if (is_excluded(policy, *condition))
            return;
    if (with->count == 0)
        vec_push(&arguments, xstrdup(""));
    vec_each (argument, &arguments) {
        autofree char *text = agent_sources_expand(sources, clauses.head, *argument, NULL);
        autosettings settings list = {0};

        if (!text)
            continue;
        bool is_json = text[strspn(text, " \t\r\n")] == '{';
        if (line->option->detail == AGENT_SOURCE_VALUE || is_json) {
            parse_inline(text, is_json, &list);
            add_source(sources, &list, with->count ? "its command line" : "its defaults", false);
        } else if (string_equal(clauses.head, "{}")) {
            autofree char *path = path_join(policy->folder, text);
            add_file(sources, path, comments, AUTHOR_COMMAND_LINE);
        } else {
            add_files(sources, text, inside ? policy->folder : policy->workspace, comments);
        }
    }
}

void agent_sources_free(struct agent_sources *sources)
{
    strings_free(&sources->keywords);
    settings_free(&sources->known);
    settings_free(&sources->origins);
    strings_free(&sources->names);
}
