#include "box/git_script.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"

#define BLANKS " \t"
#define SEPARATORS ";&|()`\n"

enum {
    MAX_NESTING = 3, /* of quoted command lines, as in sh -c '...' */
};

/* clang-format off */
/* After one of these, the next word that is no option is run. */
static const char *const launchers[] = {
    "sh", "bash", "dash", "zsh", "ksh", "fish", "python*", "node", "perl", "ruby", "php", "pwsh",
    "env", "exec", "command", "nohup", "time", ".", "source", "if", "then", "else", "do", "{", "!",
};
/* clang-format on */

struct lister {
    git_script_visitor *visit;
    void *context;
    char *base;
};

static bool is_launcher(const char *word)
{
    for (size_t i = 0; i < ARRAY_LEN(launchers); i++)
        if (fnmatch(launchers[i], strchr(word, '/') ? path_name(word) : word, 0) == 0)
            return true;
    return false;
}

/* Moves past one word, and adds it to `word` without its quotes. */
static const char *read_word(const char *at, struct text *word)
{
    char quote = '\0';

    text_add(word, "");
    for (; *at && (quote || !strchr(BLANKS SEPARATORS "<>", *at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? '\0' : *at);
            continue;
        }
        at += *at == '\\' && quote != '\'' && at[1];
        text_add_bytes(word, at, 1);
    }
    return at;
}

static char *path_of(const char *word, const char *base)
{
    const char *slash = strchr(word, '/');

    if (*word != '$' || !slash)
        return git_config_path(word, base);
    bool home = string_after(word, "$HOME/") || string_after(word, "${HOME}/");
    autofree char *known = xasprintf("%s%s", home ? "~" : ".", slash);
    return git_config_path(known, base);
}

static void list_word(const struct lister *lister, const char *word, bool runs)
{
    autofree char *path = *word ? path_of(word, lister->base) : NULL;

    if (path)
        lister->visit(path, runs, lister->context);
}

static void list_line(struct lister *lister, const char *at, unsigned nesting)
{
    enum {
        COMMAND,
        SCRIPT,
        FOLDER,
        ARGUMENT
    } expected = COMMAND;

    for (const char *start = at; *at;) {
        autotext struct text word = {0};

        if (strchr(BLANKS SEPARATORS "<>", *at)) {
            expected = strchr(SEPARATORS, *at) ? COMMAND : expected;
            at++;
            continue;
        }
        if (at > start && *at == '/' && strchr(")`", at[-1]))
            text_add(&word, ".");
        at = read_word(at, &word);
        const char *value = strchr(word.data, '=');
        if (nesting < MAX_NESTING && strpbrk(word.data, BLANKS SEPARATORS))
            list_line(lister, word.data, nesting + 1);
        if (value)
            list_word(lister, value + 1, false);
        if (value || *word.data == '-')
            continue;
        char *folder = expected == FOLDER ? path_of(word.data, lister->base) : NULL;
        if (folder) {
            release_memory(&lister->base);
            lister->base = folder;
        } else if (expected != COMMAND || strchr(word.data, '/')) {
            list_word(lister, word.data, expected != ARGUMENT);
        }
        if (expected != ARGUMENT && string_equal(word.data, "cd"))
            expected = FOLDER;
        else
            expected = expected != ARGUMENT && is_launcher(word.data) ? SCRIPT : ARGUMENT;
    }
}

void git_script_list(const struct git_setting *setting, const char *base, git_script_visitor *visit,
                     void *context)
{
    const char *line = git_setting_command(setting);

    if (!line)
        return;
    struct lister lister = {visit, context, xstrdup(base)};
    /* Some programs, such as gpg.program, run without a shell, so their names may hold blanks. */
    if (strpbrk(line, BLANKS SEPARATORS) && strchr(line, '/'))
        list_word(&lister, line, true);
    list_line(&lister, line, 0);
    release_memory(&lister.base);
}
