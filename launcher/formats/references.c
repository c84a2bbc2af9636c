/* SPDX-License-Identifier: MIT */
#include "formats/references.h"

#include <ctype.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "formats/agent_settings.h"
#include "formats/toml.h"

#define BLANKS " \t\r\n"
#define SHELL_OPERATORS ";&|()`\n"
#define LOOP_SEPARATORS BLANKS "\"'`,;&|<>=()[]\\"
#define TEXT_SEPARATORS LOOP_SEPARATORS "*"

enum {
    MAX_NESTING = 3, /* of commands within commands */
};

struct finder {
    const struct reference_rules *rules;
    references *found;
    struct table known; /* each word of prose or a script is added once */
    struct table paths; /* what a script has assigned to each variable */
    bool overflowed;
    const char *key;
    bool guards;
    char *folder;   /* where the command has gone with cd or the like; or NULL */
    char *previous; /* the last word of a command, which may be an earlier item of an array */
};

static bool is_one_of(const char *word, const char *list)
{
    size_t length = strlen(word);

    for (const char *at = list; length > 0 && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static char *known_key(enum reference_kind kind, const char *word)
{
    return xasprintf("%d%s", kind, word);
}

static void add(struct finder *finder, enum reference_kind kind, const char *word)
{
    word += string_after(word, "file://") ? strlen("file://") : 0;
    if (!*word || strlen(word) > REFERENCE_MAX_WORD || strstr(word, "://"))
        return;
    autofree char *entry = known_key(kind, word);
    if (!*finder->key && table_get_string(&finder->known, entry))
        return;
    table_put_string(&finder->known, entry, finder);
    finder->overflowed |= finder->found->count >= REFERENCE_MAX_COUNT;
    if (!finder->overflowed)
        vec_push(finder->found,
                 (struct reference){kind, finder->guards, xstrdup(finder->key), xstrdup(word)});
}

/* Whether it names the same file from any folder. */
static bool is_anchored(const char *word)
{
    return *word == '/' || (strchr("~$", *word) && strchr(word, '/')) ||
           string_after(word, "{env:") || string_after(word, "file://");
}

/* Whether the shell expands the first star. A quoted one may be a pattern of what to refuse. */
static bool has_bare_star(const char *text)
{
    const char *at = text;
    char quote = 0;

    for (; *at && *at != '*'; at++)
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
    return *at && !quote;
}

/* Reads one word of a shell command, without its quotes. Returns what follows it. */
static const char *take_word(const char *at, struct text *word)
{
    for (char quote = 0; *at && (quote || !strchr(BLANKS SHELL_OPERATORS "<>", *at)); at++) {
        if (*at == '\\' && at[1] && quote != '\'')
            text_add_bytes(word, ++at, 1);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            text_add_bytes(word, at, 1);
    }
    return at;
}

/* Each folder of a list such as PATH. */
static void add_folders(struct finder *finder, const char *list)
{
    autofree char *copy = xstrdup(list);

    for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));)
        if (is_anchored(folder))
            add(finder, REFERENCE_PATH, folder);
}

static void add_argument(struct finder *finder, const char *word, bool is_text)
{
    const char *equals = is_anchored(word) ? NULL : strchr(word, '=');
    autofree char *option = equals ? xstrndup(word, (size_t)(equals - word)) : NULL;
    const char *before = option ?: finder->previous ?: "";
    enum reference_kind kind = REFERENCE_ARGUMENT;

    if (is_one_of(before, "cd --directory --project --prefix --cwd PYTHONPATH"))
        kind = REFERENCE_PATH;
    else if (is_text && !is_one_of(before, "-f -Ff -qf -qFf -Fqf -Ef -qEf --file"))
        kind = REFERENCE_SETTING;
    const char *value = equals ? equals + 1 : word;
    if (option && is_one_of(option, "PATH PYTHONPATH NODE_PATH") && strchr(value, ':') &&
        !strstr(value, ":-")) {
        add_folders(finder, value);
    } else if (is_anchored(value) || *value == '$' || string_equal(value, "~") ||
               (!finder->folder && string_after(value, "../"))) {
        autofree char *module = xasprintf("%s.js", value);

        add(finder, kind, value);
        if (string_equal(before, "node") && !string_ends_with(value, "js"))
            add(finder, kind, module);
        if (kind == REFERENCE_PATH) {
            free(finder->folder);
            finder->folder = xstrdup(value);
        }
    } else if (finder->folder && strpbrk(value, "/.")) {
        autofree char *path = xasprintf("%s/%s", finder->folder, value);
        add(finder, kind, path);
    }
    free(finder->previous);
    finder->previous = xstrdup(word);
}

static void add_command(struct finder *finder, const char *at, unsigned depth)
{
    /* A hook gives these the very paths that it keeps the agent from. */
    static const char *const takes_text = "grep egrep fgrep rg echo printf test [ [[ case";
    bool is_first = true;
    bool is_text = false;
    bool is_output = false;

    while (*at && !finder->overflowed) {
        autotext struct text text = {0};
        const char *end = take_word(at, &text);
        const char *word = text_string(&text);

        if (end == at) {
            is_first |= strchr(SHELL_OPERATORS, *at) != NULL;
            is_output |= *at++ == '>';
            continue;
        }
        autofree char *typed = xstrndup(at, (size_t)(end - at));
        at = end;
        if (is_first && is_one_of(word, "if then else elif do while ! {"))
            continue;
        is_text = is_first ? is_one_of(word, takes_text) : is_text;
        bool is_script = !is_text && is_one_of(finder->previous ?: "", "-c -lc -ic -ec");
        const char *inner = is_script ? word : strstr(word, "$(");
        if (inner && depth < MAX_NESTING) {
            release_memory(&finder->previous);
            add_command(finder, inner, depth + 1);
        } else if (is_output) {
            add(finder, REFERENCE_OUTPUT, is_anchored(word) ? word : "");
        } else if (!is_text && string_equal(finder->previous, "in") && has_bare_star(typed)) {
            add(finder, REFERENCE_IN_CODE, is_anchored(word) ? word : "");
        } else {
            add_argument(finder, word, is_text);
        }
        is_first = is_output = false;
    }
}

/* opencode puts a file's text in place of {file:PATH}. */
static void add_included_files(struct finder *finder, const char *value, enum reference_kind kind)
{
    for (const char *at = value; (at = strstr(at, "{file:"));) {
        at += strlen("{file:");
        autofree char *path = xstrndup(at, strcspn(at, "}"));

        at += strlen(path);
        add(finder, kind, path);
    }
}

static void add_setting(struct finder *finder, const char *key, const char *value)
{
    enum reference_role role = ROLE_UNKNOWN;
    bool counts = finder->rules->scopes.count == 0;

    vec_each (scope, &finder->rules->scopes)
        counts |= fnmatch(scope->pattern, key, 0) == 0;
    if (!counts)
        return;
    vec_each (rule, &finder->rules->roles)
        if (fnmatch(rule->pattern, key, 0) == 0)
            role = rule->role;
    if (role == ROLE_IGNORE)
        return;
    finder->key = key;
    /* Only an array's later items go on with the same command. */
    const char *last = strrchr(key, '.');
    if (!last || last[1] < '1' || last[1] > '9')
        release_memory(&finder->folder);
    finder->guards = role == ROLE_HOOK || role == ROLE_POLICY;
    add_included_files(finder, value, role == ROLE_REPORT ? REFERENCE_SETTING : REFERENCE_IMPORT);

    size_t first = finder->found->count;
    if (role == ROLE_PATH || role == ROLE_POLICY) {
        add(finder, REFERENCE_PATH, value);
        return;
    }
    /* An argument in an array is not quoted, and is not run by a shell. */
    if (is_anchored(value) && strpbrk(value, BLANKS SHELL_OPERATORS "\"'"))
        add_argument(finder, value, false);
    add_command(finder, value, 0);
    for (size_t i = first; role >= ROLE_REPORT && i < finder->found->count; i++)
        finder->found->items[i].kind = REFERENCE_SETTING;
}

/* The length of a key bounds the depth. */
static void add_json(struct finder *finder, json_t *json, const char *key)
{
    const char *dot = *key ? "." : "";
    const char *name;
    json_t *value;
    size_t index;

    if (strlen(key) > SETTINGS_MAX_KEY)
        return;
    const char *string = json_string_value(json);
    if (string)
        add_setting(finder, key, string);
    json_object_foreach(json, name, value)
    {
        autofree char *inner = xasprintf("%s%s%s", key, dot, name);
        add_json(finder, value, inner);
    }
    json_array_foreach(json, index, value)
    {
        autofree char *inner = xasprintf("%s%s%zu", key, dot, index);
        add_json(finder, value, inner);
    }
}

/* Cuts the next word off `*rest`, in place, without the punctuation that ends a sentence. */
static char *next_word(char **rest, const char *separators)
{
    char *word = strsep(rest, separators);

    for (size_t length = word ? strlen(word) : 0; length > 0 && strchr(".:!?", word[length - 1]);)
        word[--length] = '\0';
    return word;
}

/* "@PATH" starts a word, ends at a space that is not escaped, and means nothing in `code`. */
static void add_imports(struct finder *finder, const char *line)
{
    bool in_code = false;

    for (const char *at = line; *at; at++) {
        autotext struct text path = {0};

        in_code ^= *at == '`' && (in_code || strchr(at + 1, '`'));
        if (in_code || *at != '@' || (at > line && !strchr(BLANKS "(*_", at[-1])))
            continue;
        for (; at[1] && !strchr(BLANKS "#`", at[1]); at++) {
            at += at[1] == '\\' && at[2] == ' ';
            text_add_bytes(&path, at + 1, 1);
        }
        while (path.length > 0 && strchr(".,;:!?)*", path.data[path.length - 1]))
            path.data[--path.length] = '\0';
        add(finder, REFERENCE_IMPORT, text_string(&path));
    }
}

/* What opened a block of code; zeroed outside one. */
struct fence {
    char mark;
    size_t length;
};

static struct fence fence_after(struct fence open, const char *line)
{
    struct fence found = {*line, strspn(line, *line == '~' ? "~" : "`")};

    if (open.mark)
        return found.mark == open.mark && found.length >= open.length ? (struct fence){0} : open;
    return found.length >= 3 && !strchr(line + found.length, '`') ? found : open;
}

static void add_prose(struct finder *finder, char *text)
{
    bool has_header = string_after(text, "---");
    unsigned rulers = 0;
    struct fence fence = {0};

    for (char *line; (line = strsep(&text, "\n"));) {
        const char *start = line + strspn(line, " \t-");
        const char *command = string_after(start, "command:");
        const char *inline_command = strstr(line, "!`") ?: strstr(line, "!{");

        rulers += string_after(line, "---") != NULL;
        fence = fence_after(fence, start);
        if (!fence.mark)
            add_imports(finder, line);
        /* The header of a skill or a subagent can declare hooks. */
        if (command && has_header && rulers == 1) {
            autofree char *unquoted = xstrdup(command + strspn(command, " \"'"));
            for (char *quote = unquoted; (quote = strpbrk(quote, "\"'"));)
                *quote = ' ';
            add_command(finder, unquoted, 0);
        } else if (inline_command) {
            autofree char *inner =
                xstrndup(inline_command + 2,
                         strcspn(inline_command + 2, inline_command[1] == '`' ? "`" : "}"));
            add_command(finder, inner, 0);
        }
        for (char *word; (word = next_word(&line, TEXT_SEPARATORS));)
            if (is_anchored(word) || string_ends_with(word, ".md"))
                add(finder, REFERENCE_MENTION, word);
    }
}

/* Whether a shell's ">" or ">>" comes before the word at `offset`. */
static bool is_redirected(const char *line, size_t offset)
{
    while (offset > 0 && strchr(" \t\"'", line[offset - 1]))
        offset--;
    return offset > 1 && line[offset - 1] == '>' && strchr(" >&12", line[offset - 2]);
}

/* Spells out a path that starts with a variable of the script's own, or with "./" after a cd. */
static char *spell_out(const struct finder *finder, const char *word)
{
    const char *start = string_after(word, "${") ?: string_after(word, "$") ?: "";
    autofree char *name = xstrndup(start, strspn(start, NAME_LETTERS));
    const char *value = *name ? table_get_string(&finder->paths, name) : NULL;
    const char *rest = start + strlen(name);

    if (finder->folder && string_after(word, "./"))
        return xasprintf("%s%s", finder->folder, word + 1);
    rest += *rest == '}';
    return value && *rest == '/' ? xasprintf("%s%s", value, rest) : xstrdup(word);
}

static void add_in_code(struct finder *finder, const char *previous, const char *word,
                        bool is_output)
{
    autofree char *path = spell_out(finder, word);

    if (is_output)
        add(finder, REFERENCE_OUTPUT, path);
    else if (strpbrk(path, "/."))
        add(finder, REFERENCE_IN_CODE, path);
    if (!is_anchored(path) || strlen(path) > REFERENCE_MAX_WORD || finder->overflowed)
        return;
    if (string_equal(previous, "cd")) {
        free(finder->folder);
        finder->folder = take_memory(&path);
    } else if (*previous) {
        free(table_get_string(&finder->paths, previous));
        table_put_string(&finder->paths, previous, take_memory(&path));
    }
}

/* Paths that the line's words would cut up: "~/my tools/a", and ".claude", "rules", "a.json". */
static void add_quoted_paths(struct finder *finder, const char *line)
{
    autotext struct text joined = {0};

    for (const char *at = line, *end; (at = strpbrk(at, "\"'")) && (end = strchr(at + 1, *at));) {
        const char *next = end + 1 + strspn(end + 1, " ");

        text_add_bytes(&joined, at + 1, (size_t)(end - at - 1));
        at = end + 1;
        if (*next && strchr(",/", *next) && next[1 + strspn(next + 1, " ")] == *end) {
            text_add(&joined, "/");
            continue;
        }
        const char *path = text_string(&joined);
        if (is_anchored(path) ? !strpbrk(path, "*(") : *path == '.' && !strpbrk(path, "* "))
            add_in_code(finder, "", path, is_redirected(line, (size_t)(end - line) - strlen(path)));
        text_clear(&joined);
    }
}

static void add_script_line(struct finder *finder, char *line)
{
    bool is_loop = string_after(line, "for ") && has_bare_star(line) &&
                   strchr(line, '*') == strrchr(line, '*');
    const char *previous = "";

    add_quoted_paths(finder, line);

    /* A shell joins "$HOME"/name into one word. */
    for (char *at = line; (at = strstr(at, "\"/")); at++) {
        if (at == line || !(isalnum((unsigned char)at[-1]) || at[-1] == '}'))
            continue;
        memmove(line + 1, line, (size_t)(at - line));
        *line = ' ';
    }
    autofree char *whole = xstrdup(line);
    const char *start = line;
    for (char *word; (word = next_word(&line, is_loop ? LOOP_SEPARATORS : TEXT_SEPARATORS));) {
        if (!*word)
            continue;
        size_t offset = (size_t)(word - start);
        bool is_assigned = *previous && whole[previous + strlen(previous) - start] == '=';
        if (is_one_of(previous, "import from require require_relative"))
            add(finder, REFERENCE_MODULE, word);
        add_in_code(finder, is_assigned || string_equal(previous, "cd") ? previous : "", word,
                    strchr(word, '/') && is_redirected(whole, offset));
        previous = word;
    }
}

static void add_script(struct finder *finder, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        line += string_after(line, "#!") ? 2 : strspn(line, BLANKS);
        /* A longer line is minified, or is data. */
        if (*line != '#' && !string_after(line, "//") && strlen(line) <= REFERENCE_MAX_WORD)
            add_script_line(finder, line);
    }
    /* A file that it both reads and writes must not be read-only. */
    vec_each (reference, finder->found) {
        autofree char *entry = known_key(REFERENCE_OUTPUT, reference->word);

        if (table_get_string(&finder->known, entry))
            reference->kind = REFERENCE_OUTPUT;
    }
}

bool references_find(const char *text, enum reference_format format,
                     const struct reference_rules *rules, references *found)
{
    autofree char *copy = xstrdup(string_after(text, "\xef\xbb\xbf") ?: text);
    struct finder finder = {.rules = rules, .found = found, .key = ""};
    autosettings settings list = {0};
    json_auto_t *json = NULL;

    switch (format) {
    case REFERENCES_IN_JSON:
        agent_settings_blank_comments(copy);
        agent_settings_blank_commas(copy);
        json = json_loads(copy, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        add_json(&finder, json, "");
        break;
    case REFERENCES_IN_TOML:
        toml_parse_all(copy, &list);
        vec_each (setting, &list)
            add_setting(&finder, setting->key, setting->value);
        break;
    case REFERENCES_IN_PROSE:
        add_prose(&finder, copy);
        break;
    case REFERENCES_IN_SCRIPT:
        add_script(&finder, copy);
        break;
    }
    free(finder.previous);
    free(finder.folder);
    table_free(&finder.known, NULL);
    table_free(&finder.paths, free);
    return !finder.overflowed && (json || format != REFERENCES_IN_JSON);
}

void references_free(references *found)
{
    vec_each (reference, found) {
        free(reference->key);
        free(reference->word);
    }
    release_memory(&found->items);
    found->count = 0;
}
