/* SPDX-License-Identifier: MIT */
#include "scanner/git_script.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "scanner/git_load.h"

#define BLANKS " \t"
#define SEPARATORS ";&|()`\n"

enum {
    MAX_NESTING = 3, /* of quoted command lines, as in sh -c '...' */
};

/* clang-format off */
/* After one of these, the next word that is no option is a script, or another command. */
static const char *const interpreters[] = {
    "sh", "bash", "dash", "zsh", "ksh", "fish", "python*", "node", "perl", "ruby", "php", "pwsh",
    ".", "source", NULL,
};
static const char *const wrappers[] = {
    "env", "exec", "command", "nohup", "time", "if", "then", "else", "do", "{", "!", NULL,
};
/* clang-format on */

/* What a word is, by its place in a command line. */
enum place {
    COMMAND, /* a file only if it has a slash */
    SCRIPT,
    FOLDER, /* after cd */
    ARGUMENT,
};

struct lister {
    git_script_visitor *visit;
    void *context;
    char *base;
};

static bool is_one_of(const char *word, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, strchr(word, '/') ? path_name(word) : word, 0) == 0)
            return true;
    return false;
}

static enum place place_after(const char *word, enum place place)
{
    if (place == SCRIPT && string_equal(word, "-c"))
        return COMMAND;
    if (place == SCRIPT && string_equal(word, "-m"))
        return ARGUMENT;
    if (*word == '-' || strchr(word, '='))
        return place;
    if (place != COMMAND)
        return ARGUMENT;
    if (string_equal(word, "cd"))
        return FOLDER;
    if (is_one_of(word, interpreters))
        return SCRIPT;
    return is_one_of(word, wrappers) ? COMMAND : ARGUMENT;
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
    enum place expected = COMMAND;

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
        enum place place = expected;
        expected = place_after(word.data, place);
        if (value)
            list_word(lister, value + 1, false);
        if (value || *word.data == '-')
            continue;
        char *folder = place == FOLDER ? path_of(word.data, lister->base) : NULL;
        if (folder) {
            release_memory(&lister->base);
            lister->base = folder;
        } else if (place != COMMAND || strchr(word.data, '/')) {
            list_word(lister, word.data, place != ARGUMENT);
        }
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
    if (line == setting->value && strchr("/~.", *line) && strpbrk(line, BLANKS SEPARATORS))
        list_word(&lister, line, true);
    list_line(&lister, line, 0);
    release_memory(&lister.base);
}
