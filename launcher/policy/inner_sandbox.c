/*
 * Each sandbox-key line is a toggle. The last source that has one of its keys sets it, and the
 * sandbox is on if any toggle is on.
 *
 * A file that a project or a box could have written counts only if the user approved its claim:
 * its name, with what it says of those keys. So other edits to the file do not end the approval.
 * Each toggle also keeps the state that it would have with all claims approved, so that a message
 * can say when `agentjail trust` would change the outcome.
 */
#include "policy/inner_sandbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/host.h"
#include "host/places.h"
#include "policy/agent.h"
#include "policy/trust.h"
#include "policy/untrusted.h"
#include "policy/values.h"

#define autostrings __attribute__((cleanup(strings_free)))

enum {
    MAX_EXPANSIONS = 8,
};

enum clause {
    HEAD,
    AS,
    WITH,
    UNLESS,
    IS,
    IS_NOT,
    CLAUSES,
};

/* A line's value, cut at its keywords. */
struct clauses {
    char *head;
    strings words[CLAUSES];
};

struct toggle_state {
    bool on;
    bool by_project;
    const char *source; /* for messages */
};

struct toggle {
    struct clauses line;
    const char *word; /* of an inner-sandbox line, which has no keys */
    struct toggle_state trusted;
    struct toggle_state claimed;
};

struct sandbox_search {
    struct policy *policy;
    VEC(struct toggle) toggles;
    settings known; /* every value so far that is not a project's, for {KEY} */
    strings names;  /* owns each source's name */
    const char *unreadable;
    strings keywords; /* a file that has none of these need not be parsed */
};

static void clauses_free(struct clauses *clauses)
{
    free(clauses->head);
    for (size_t i = 0; i < CLAUSES; i++)
        strings_free(&clauses->words[i]);
}

static struct clauses split(const char *value)
{
    static const char *const keywords[] = {"", " as ", " with ", " unless ", " is ", " is-not "};
    struct clauses clauses = {.head = xstrdup(value)};

    for (size_t i = CLAUSES; i-- > 0;) {
        char *at = strstr(clauses.head, keywords[i]);

        if (at)
            values_split_words(at + strlen(keywords[i]), &clauses.words[i]);
        if (at && i != HEAD)
            *at = '\0';
    }
    string_trim(clauses.head);
    return clauses;
}

bool inner_sandbox_check(struct policy *policy, const struct line *line, struct error *error)
{
    __attribute__((cleanup(clauses_free))) struct clauses clauses = split(line->value);
    const strings *words = clauses.words;
    const bool valid[] = {
        [SANDBOX_WORD] =
            strstr(line->value, " in ") || (*line->value == '-' && !strpbrk(line->value, " \t")),
        [SANDBOX_KEY] = !words[IS].count != !words[IS_NOT].count,
        [SANDBOX_FILE] = !words[AS].count || strings_contain(&words[AS], "jsonc"),
        [SANDBOX_VALUE] = strchr(clauses.head, '=') || strstr(clauses.head, "{}"),
    };

    (void)policy;
    return valid[line->option->detail] ||
           error_set(error, "expected %s, not \"%s\"", line->option->argument, line->value);
}

/* The values of the command's options, in order. If they take none, "" for each use. */
static strings find_options(const struct policy *policy, const strings *names, bool take_value)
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
    autostrings strings values = find_options(policy, &(strings){&option, 1}, word != NULL);

    return values.count > 0 && (!word || !strstr(values.items[values.count - 1], word + 2));
}

/* Fills in {} and each {KEY}, innermost first. NULL if a key has no value. */
static char *expand(const struct sandbox_search *search, const char *template, const char *argument)
{
    autofree char *text = xstrdup(template);

    for (size_t i = 0; i < MAX_EXPANSIONS; i++) {
        char *open = strrchr(text, '{');
        char *close = open ? strchr(open, '}') : NULL;

        if (!close)
            break;
        *open++ = *close++ = '\0';
        if (!*open)
            return xasprintf("%s%s%s", text, argument, close);
        const char *value = settings_get(&search->known, "%s", open);
        if (!value)
            return NULL;
        autofree char *old = text;
        text = xasprintf("%s%s%s", old, value, close);
    }
    return take_memory(&text);
}

/* Whether the settings hold `word` anywhere but in a value, or a table, that is switched off. */
static bool mentions(const settings *list, const char *word)
{
    bool disabled = string_equal(settings_get(list, "%s.enabled", word), "false");

    vec_each (setting, list)
        if ((strcasestr(setting->key, word) || strcasestr(setting->value, word)) &&
            !string_equal(setting->value, "false") &&
            !(disabled && string_after(setting->key, word)))
            return true;
    return false;
}

/* The key by which one source sets a toggle, or NULL if it leaves it alone. */
static const char *find_key(const struct toggle *toggle, const settings *list, bool *on)
{
    const strings *words = toggle->line.words;
    const char *found = NULL;

    if (toggle->word)
        return (*on = mentions(list, toggle->word)) ? toggle->word : NULL;
    vec_each (key, &words[HEAD]) {
        const char *value = settings_get(list, "%s", *key);

        if (value) {
            found = *key;
            *on = words[IS].count ? strings_contain(&words[IS], value)
                                  : !strings_contain(&words[IS_NOT], value);
        }
    }
    return found;
}

static void add_source(struct sandbox_search *search, const settings *list, const char *name,
                       bool by_project)
{
    struct policy *policy = search->policy;
    struct toggle_state state = {.by_project = by_project};

    state.source = vec_push(&search->names, string_escaped(name));
    vec_each (toggle, &search->toggles) {
        const char *key = find_key(toggle, list, &state.on);

        if (!key)
            continue;
        toggle->claimed = state;
        if (by_project) {
            char *claim = xasprintf("%s turns the agent's own sandbox %s (%s)", state.source,
                                    state.on ? "on" : "off", key);
            vec_push(&policy->sandbox_claims, claim);
            if (!trust_covers_claim(policy->workspace, claim))
                continue;
        }
        toggle->trusted = state;
    }
    for (size_t i = 0; !by_project && i < list->count; i++)
        settings_add(&search->known, list->items[i].key, list->items[i].value);
}

static bool is_hidden(const struct policy *policy, const char *path)
{
    vec_each (item, &policy->paths)
        if (item->kind == PATH_HIDE && path_within(path, item->path))
            return true;
    return false;
}

enum author {
    AUTHOR_USER, /* unless a box could have written the file */
    AUTHOR_PROJECT,
    AUTHOR_COMMAND_LINE, /* the user named it for this run, as with --policy */
};

/* Collects the first part of each key that a line reads, whether as a toggle or as {KEY}. */
static void add_keywords(struct sandbox_search *search, const struct line *line)
{
    __attribute__((cleanup(clauses_free))) struct clauses clauses = split(line->value);

    if (line->option->detail == SANDBOX_KEY)
        vec_each (key, &clauses.words[HEAD])
            vec_push(&search->keywords, xstrndup(*key, strcspn(*key, ".")));
    for (const char *at = line->value; (at = strchr(at, '{'));)
        if (*++at != '}')
            vec_push(&search->keywords, xstrndup(at, strcspn(at, ".{}")));
}

/* Most settings say nothing of a sandbox, and then a start needs no scanner. */
static bool may_matter(const struct sandbox_search *search, const char *text, const char *word)
{
    vec_each (keyword, &search->keywords)
        if (strstr(text, *keyword))
            return true;
    /* An escape can spell any key. */
    return strcasestr(text, word ?: "sandbox") || strstr(text, "\\u");
}

static enum settings_format format_of(const char *path, bool comments)
{
    if (string_ends_with(path, ".toml"))
        return SETTINGS_FORMAT_TOML;
    return comments || string_ends_with(path, ".jsonc") ? SETTINGS_FORMAT_JSONC
                                                        : SETTINGS_FORMAT_JSON;
}

static void add_file(struct sandbox_search *search, const char *path, bool comments,
                     enum author author)
{
    struct policy *policy = search->policy;
    const char *word = search->toggles.count ? search->toggles.items[0].word : NULL;
    autofree char *name = places_abbreviate(path, policy->workspace);
    autotext struct text contents = {0};
    autosettings settings list = {0};

    if (is_hidden(policy, path))
        return;
    if (!host_read(path, HOST_CONTAINED, SETTINGS_MAX_FILE, &contents)) {
        if (errno == EFBIG || errno == EXDEV)
            search->unreadable = vec_push(&search->names, string_escaped(name));
        return;
    }
    struct settings_request request = {format_of(path, comments), text_string(&contents)};
    if (may_matter(search, request.text, word) && !untrusted_settings(request, name, &list)) {
        if (word)
            settings_add(&list, "", request.text);
        else if (strcasestr(request.text, "sandbox"))
            search->unreadable = vec_push(&search->names, string_escaped(name));
    }
    /* As a policy file it is write-protected, so this box cannot choose the next one's filter. */
    if (author == AUTHOR_COMMAND_LINE)
        vec_push(&policy->files, xstrdup(path));
    add_source(search, &list, name,
               author == AUTHOR_PROJECT ||
                   (author == AUTHOR_USER && !host_trusts(path, HOST_TRUSTED, NULL)));
}

/* The agent may have saved a setting in its kept home since the real file was copied there. */
static void add_kept_copy(struct sandbox_search *search, const char *name, const char *real,
                          bool comments)
{
    const struct policy *policy = search->policy;
    autofree char *state = places_workspace_state(policy->workspace);
    autofree char *copy = xasprintf("%s/homes/%s/%s", state, policy->profile ?: "none", name);
    struct stat kept;
    struct stat own;

    if (policy->home == HOME_KEEP && lstat(copy, &kept) == 0 &&
        (stat(real, &own) < 0 || own.st_ctim.tv_sec < kept.st_ctim.tv_sec ||
         (own.st_ctim.tv_sec == kept.st_ctim.tv_sec && own.st_ctim.tv_nsec < kept.st_ctim.tv_nsec)))
        add_file(search, copy, comments, AUTHOR_PROJECT);
}

/* A project's file is read at the workspace's top, and in each folder down to `folder`. */
static void add_files(struct sandbox_search *search, const char *name, const char *folder,
                      bool comments)
{
    const struct policy *policy = search->policy;
    bool relative = !strchr("/~$", *name);
    autofree char *parent = path_parent(folder);
    autofree char *path = places_expand(name, folder);
    autofree char *real = path ? policy_real_path(policy, path) : NULL;
    autostrings strings found = {0};

    if (relative && !string_equal(parent, folder) && path_within(parent, policy->workspace))
        add_files(search, name, parent, comments);
    if (real && !relative && strchr(name, '*'))
        values_find_matches(real, &found);
    else if (real)
        vec_push(&found, xstrdup(real));
    vec_each (file, &found)
        add_file(search, *file, comments, relative ? AUTHOR_PROJECT : AUTHOR_USER);
    if (real && string_after(name, "~/"))
        add_kept_copy(search, name + strlen("~/"), real, comments);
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

static void add_line(struct sandbox_search *search, const struct line *line)
{
    const struct policy *policy = search->policy;
    __attribute__((cleanup(clauses_free))) struct clauses clauses = split(line->value);
    const strings *with = &clauses.words[WITH];
    autostrings strings arguments = find_options(policy, with, strstr(clauses.head, "{}"));
    bool comments = clauses.words[AS].count > 0;
    bool inside = path_within(policy->folder, policy->workspace);

    vec_each (condition, &clauses.words[UNLESS])
        if (is_excluded(policy, *condition))
            return;
    if (with->count == 0)
        vec_push(&arguments, xstrdup(""));
    vec_each (argument, &arguments) {
        autofree char *text = expand(search, clauses.head, *argument);
        autosettings settings list = {0};

        if (!text)
            continue;
        bool is_json = text[strspn(text, " \t\r\n")] == '{';
        if (line->option->detail == SANDBOX_VALUE || is_json) {
            parse_inline(text, is_json, &list);
            add_source(search, &list, with->count ? "its command line" : "its defaults", false);
        } else if (string_equal(clauses.head, "{}")) {
            autofree char *path = path_join(policy->folder, text);
            add_file(search, path, comments, AUTHOR_COMMAND_LINE);
        } else {
            add_files(search, text, inside ? policy->folder : policy->workspace, comments);
        }
    }
}

/* An inner-sandbox line is a toggle with one source of its own. */
static void add_word_line(struct sandbox_search *search, const struct line *line)
{
    autofree char *word = xstrdup(line->value);
    char *joiner = strstr(word, " in ");
    struct toggle toggle = {0};
    struct sandbox_search own = {
        .policy = search->policy, .toggles = {&toggle, 1}, .names = search->names};

    if (joiner) {
        *joiner = '\0';
        toggle.word = string_trim(word);
        add_files(&own, string_trim(joiner + strlen(" in ")), own.policy->folder, true);
        toggle.word = NULL;
    }
    for (char **at = own.policy->command; !joiner && at && *at; at++)
        if (string_after(*at, word) && strchr("=", (*at)[strlen(word)]))
            toggle.trusted = toggle.claimed =
                (struct toggle_state){true, false, "its command line"};
    search->names = own.names;
    settings_free(&own.known);
    vec_push(&search->toggles, toggle);
}

/* The state of a toggle that is on, or else of one that a project turned off. */
static struct toggle_state decide(const struct sandbox_search *search, bool with_claims)
{
    struct toggle_state result = {0};

    vec_each (toggle, &search->toggles) {
        struct toggle_state state = with_claims ? toggle->claimed : toggle->trusted;

        if (!result.on && (state.on || state.by_project))
            result = state;
    }
    return result;
}

static void describe(const struct sandbox_search *search, struct toggle_state trusted,
                     struct toggle_state claimed, struct error *notice)
{
    const char *trust = search->policy->workspace_named ? " --workspace DIR" : "";

    if (trusted.on) {
        autofree char *or_trust =
            claimed.on ? NULL
                       : xasprintf(" (%s does, after `agentjail trust%s`)", claimed.source, trust);
        error_set(notice,
                  "the agent's inner sandbox is on (%s), so --seccomp nested applies: the "
                  "box can drop protective mounts and reaches more of the kernel; to avoid "
                  "that, turn that sandbox off%s",
                  trusted.source, or_trust ? or_trust : "");
    } else if (claimed.on) {
        error_set_with_fix(notice,
                           error_of("%s asks for an inner sandbox but is not trusted, so that "
                                    "sandbox's commands will fail",
                                    claimed.source),
                           "allow namespaces with `agentjail trust%s`, or turn that sandbox off",
                           trust);
    } else if (search->unreadable) {
        error_set_with_fix(
            notice,
            error_of("cannot parse %s, so an inner sandbox that it turns on will fail",
                     search->unreadable),
            "correct the file, or use --seccomp nested");
    }
}

void inner_sandbox_settle(struct policy *policy)
{
    struct sandbox_search search = {.policy = policy};
    size_t first = 0;

    for (size_t i = 0; i < policy->lines.count; i++) {
        const struct line *line = &policy->lines.items[i];

        /* A seccomp line overrides the lines before it. */
        if (line->option->apply == values_seccomp)
            first = i + 1;
        else if (line->option->apply == inner_sandbox_check)
            add_keywords(&search, line);
    }
    for (size_t i = first; string_equal(policy->seccomp, "default") && i < policy->lines.count;
         i++) {
        const struct line *line = &policy->lines.items[i];

        if (line->option->apply != inner_sandbox_check)
            continue;
        if (line->option->detail == SANDBOX_KEY)
            vec_push(&search.toggles, (struct toggle){.line = split(line->value)});
        else if (line->option->detail == SANDBOX_WORD)
            add_word_line(&search, line);
        else
            add_line(&search, line);
    }
    struct toggle_state trusted = decide(&search, false);
    describe(&search, trusted, decide(&search, true), &policy->sandbox_notice);
    if (trusted.on) {
        free(policy->seccomp);
        policy->seccomp = xstrdup("nested");
    }
    vec_each (toggle, &search.toggles)
        clauses_free(&toggle->line);
    free(search.toggles.items);
    settings_free(&search.known);
    strings_free(&search.names);
    strings_free(&search.keywords);
}
