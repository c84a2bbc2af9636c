/* SPDX-License-Identifier: MIT */
#include "registry/gradle_syntax.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

enum {
    MAX_FOUND = 1000, /* in each list */
    MAX_NAMES = 3000,
    MAX_VALUE = 8000,
    MIN_RANDOM = 20, /* characters of a value that is taken for a token */
};

enum token_kind {
    TOKEN_WORD,
    TOKEN_STRING,
    TOKEN_COMMENT,
    TOKEN_OTHER
};

struct token {
    enum token_kind kind;
    const char *start; /* of a string: inside its quotes */
    const char *end;
    const char *next;
};

/* What a statement sets, and to what. */
struct statement {
    char *key;
    char *previous;  /* the last word */
    char *value;     /* that of the first term that has one */
    strings sources; /* the parts of `value` that could be a credential */
    bool assigns;
    bool is_secret; /* an earlier term names a credential */
};

struct reading {
    struct gradle_script *script;
    struct statement statement;
    /* The repository that is being described: */
    bool is_open;
    unsigned depth; /* of the braces within it */
    char *url;
    strings credentials;
};

static bool has_secret_name(const char *name)
{
    static const char *const words[] = {"pass",       "pwd",       "secret",    "token",
                                        "apikey",     "api_key",   "accesskey", "headervalue",
                                        "privatekey", "signingkey"};

    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasestr(name, words[i]) && !strcasestr(name, "PasswordCredentials"))
            return true;
    return false;
}

static bool looks_random(const char *value)
{
    size_t length = strspn(value, LETTERS DIGITS "+/=-");
    size_t changes = 0;

    for (size_t i = 1; i < length; i++)
        changes += !isdigit((unsigned char)value[i]) != !isdigit((unsigned char)value[i - 1]);
    return !value[length] && length >= MIN_RANDOM && *value != '/' && changes >= 4;
}

bool gradle_syntax_is_secret(const char *name, const char *value)
{
    if (!*value || string_equal(value, "true") || string_equal(value, "false") ||
        string_after(value, "http://") || string_after(value, "https://"))
        return false;
    return has_secret_name(name) || looks_random(value);
}

/* A "${...}" may hold quotes of its own. A one-line string ends with its line at the latest. */
static struct token read_string(const char *at)
{
    const char triple[] = {*at, *at, *at, '\0'};
    const char *quote = string_after(at, triple) ? triple : triple + 2;
    const char *start = at + strlen(quote);
    bool in_code = false;

    for (at = start; *at && (quote == triple || *at != '\n'); at++) {
        if (!in_code && string_after(at, quote))
            return (struct token){TOKEN_STRING, start, at, at + strlen(quote)};
        in_code = in_code ? *at != '}' : *quote == '"' && string_after(at, "${");
        at += *at == '\\' && at[1];
    }
    return (struct token){TOKEN_STRING, start, at, at};
}

static struct token read_token(const char *at)
{
    const char *end = at + strspn(at, LETTERS DIGITS);

    if (end > at)
        return (struct token){TOKEN_WORD, at, end, end};
    if (*at == '"' || *at == '\'')
        return read_string(at);
    if (string_after(at, "//"))
        end = strchrnul(at, '\n');
    else if (string_after(at, "/*"))
        end = strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, '\0');
    else
        return (struct token){TOKEN_OTHER, at, at + 1, at + 1};
    return (struct token){TOKEN_COMMENT, at, end, end};
}

/* Without the backslashes of a string's escapes. */
static char *text_of(struct token token)
{
    struct text text = {0};

    for (const char *at = token.start; at < token.end; at++) {
        at += *at == '\\' && at + 1 < token.end;
        text_add_bytes(&text, at, 1);
    }
    return text_take(&text);
}

static void remember(strings *list, const char *value)
{
    if (value && *value && list->count < MAX_FOUND && !strings_contain(list, value))
        vec_push(list, xstrdup(value));
}

static bool reads_variable(const char *word)
{
    return string_equal(word, "getenv") || string_equal(word, "environmentVariable") ||
           string_equal(word, "env");
}

static bool reads_property(const char *word)
{
    return word && !string_equal(word, "setProperty") &&
           (strcasestr(word, "propert") || string_equal(word, "extra") ||
            string_equal(word, "ext"));
}

/* The value of `name` where it follows the word `previous`, or NULL. */
static const char *look_up(struct gradle_script *script, const char *previous, const char *name)
{
    if (!reads_variable(previous))
        return settings_get(script->names, "%s", name);
    remember(&script->variables, name);
    return settings_get(script->names, "env %s", name);
}

/* The value of the code in a string's $NAME or ${...}. */
static const char *evaluate(struct gradle_script *script, const char *code)
{
    autofree char *previous = NULL;
    const char *value = NULL;

    for (struct token token = {.next = code}; !value && *token.next;) {
        token = read_token(token.next);
        if (token.kind != TOKEN_WORD && token.kind != TOKEN_STRING)
            continue;
        char *name = text_of(token);
        value = look_up(script, previous, name);
        release_memory(&previous);
        previous = name;
    }
    return value;
}

/* What is not known stays as "$". */
static char *interpolate(struct reading *reading, struct token string)
{
    struct text result = {0};

    for (const char *at = string.start; at < string.end && result.length < MAX_VALUE;) {
        size_t length = at[1] == '{' ? strcspn(at, "}\n") + 1 : 1 + strspn(at + 1, LETTERS DIGITS);

        if (*at != '$' || string.start[-1] != '"' || length == 1) {
            at += *at == '\\' && at + 1 < string.end;
            text_add_bytes(&result, at++, 1);
            continue;
        }
        length = length < (size_t)(string.end - at) ? length : (size_t)(string.end - at);
        autofree char *code = xstrndup(at + 1, length - 1);
        const char *value = evaluate(reading->script, code);
        if (!reading->statement.value)
            remember(&reading->statement.sources, value);
        text_add(&result, value ?: "$");
        at += length;
    }
    return text_take(&result);
}

static void take_value(struct statement *statement, const char *value, bool is_source)
{
    if (statement->value || !value)
        return;
    statement->value = xstrdup(value);
    if (is_source)
        remember(&statement->sources, value);
}

static bool sets_credential(const struct reading *reading)
{
    const char *key = reading->statement.key;

    return key && (has_secret_name(key) || (reading->is_open && (string_equal(key, "value") ||
                                                                 string_equal(key, "setValue"))));
}

static bool has_code(struct token string)
{
    for (const char *at = string.start; string.start[-1] == '"' && at < string.end; at++) {
        if (*at == '$' && (at[1] == '{' || isalpha((unsigned char)at[1])))
            return true;
        at += *at == '\\';
    }
    return false;
}

static void take_string(struct reading *reading, struct token token)
{
    struct statement *statement = &reading->statement;
    autofree char *text = text_of(token);
    autofree char *previous = take_memory(&statement->previous);
    bool is_secret = statement->is_secret || sets_credential(reading);

    statement->is_secret |= has_secret_name(text);
    if (reads_variable(previous) || reads_property(previous)) {
        take_value(statement, look_up(reading->script, previous, text), true);
        return;
    }
    autofree char *value = interpolate(reading, token);
    take_value(statement, value, !has_code(token));
    if (!has_code(token) && gradle_syntax_is_secret(is_secret ? "secret" : "", text))
        remember(&reading->script->secrets, text);
}

static void take_word(struct reading *reading, struct token token)
{
    struct statement *statement = &reading->statement;
    char *word = text_of(token);

    if (!statement->key)
        statement->key = xstrdup(word);
    else
        take_value(statement, look_up(reading->script, statement->previous, word), true);
    if (!reading->is_open && (string_equal(word, "maven") || string_equal(word, "ivy"))) {
        reading->is_open = true;
        release_memory(&statement->key);
        statement->key = xstrdup("url");
    }
    statement->is_secret |= has_secret_name(word);
    release_memory(&statement->previous);
    statement->previous = word;
}

static void clear(struct statement *statement)
{
    release_memory(&statement->key);
    release_memory(&statement->previous);
    release_memory(&statement->value);
    strings_free(&statement->sources);
    *statement = (struct statement){0};
}

/* In "val NAME: String = ..." and "ext.NAME = ...", the key is NAME. */
static void take_assignment(struct statement *statement, bool is_colon)
{
    if (statement->assigns || !statement->previous)
        return;
    bool declares = string_equal(statement->key, "val") || string_equal(statement->key, "var");
    char *key = take_memory(&statement->previous);

    clear(statement);
    *statement = (struct statement){.key = key, .assigns = !is_colon || declares};
}

static void end_statement(struct reading *reading)
{
    struct statement *statement = &reading->statement;
    settings *names = reading->script->names;
    const char *key = statement->value ? statement->key : NULL;

    if (key && reading->is_open && (string_equal(key, "url") || string_equal(key, "setUrl"))) {
        release_memory(&reading->url);
        reading->url = xstrdup(statement->value);
    } else if (key && reading->is_open && sets_credential(reading)) {
        vec_each (source, &statement->sources) {
            remember(&reading->credentials, *source);
            remember(&reading->script->secrets, *source);
        }
    } else if (key && reading->is_open && string_equal(key, "name")) {
        /* credentials(TYPE) takes these properties. */
        remember(&reading->credentials, settings_get(names, "%sPassword", statement->value));
        remember(&reading->credentials, settings_get(names, "%sAuthHeaderValue", statement->value));
    } else if (key && statement->assigns && names->count < MAX_NAMES) {
        settings_add(names, key, statement->value);
    }
    clear(statement);
}

static void end_repository(struct reading *reading)
{
    struct gradle_script *script = reading->script;

    remember(&script->repositories, reading->url);
    vec_each (credential, &reading->credentials)
        if (reading->url && *reading->url && script->logins.count < MAX_FOUND)
            settings_add(&script->logins, reading->url, *credential);
    release_memory(&reading->url);
    strings_free(&reading->credentials);
    reading->is_open = false;
}

static void take_other(struct reading *reading, const char *at)
{
    const char *next = at + 1 + strspn(at + 1, " \t");
    const char *after_word = next + strspn(next, LETTERS DIGITS " ");
    /* A comma may start a named argument. */
    bool ends = strchr("\n;{}", *at) ||
                (*at == ',' && after_word > next && *after_word && strchr(":=", *after_word));

    if ((*at == '=' && at[1] != '=' && !strchr("=!<>", at[-1])) ||
        (*at == ':' && !strchr("?:", at[-1]) && at[1] != ':'))
        take_assignment(&reading->statement, *at == ':');
    /* A value may be on the line after its "=". */
    if (!ends || (*at == '\n' && reading->statement.assigns && !reading->statement.previous &&
                  !reading->statement.value && !reading->statement.is_secret))
        return;
    end_statement(reading);
    if (reading->is_open && *at == '{')
        reading->depth++;
    else if (reading->is_open && (reading->depth == 0 || (*at == '}' && --reading->depth == 0)))
        end_repository(reading);
}

void gradle_syntax_read(const char *text, struct gradle_script *script)
{
    autofree char *lines = xasprintf("\n%s\n;", text);
    struct reading reading = {.script = script};

    for (struct token token = {.next = lines + 1}; *token.next;) {
        token = read_token(token.next);
        if (token.kind == TOKEN_WORD)
            take_word(&reading, token);
        else if (token.kind == TOKEN_STRING)
            take_string(&reading, token);
        else if (token.kind == TOKEN_OTHER)
            take_other(&reading, token.start);
    }
    end_statement(&reading);
    end_repository(&reading);
}

void gradle_syntax_free(struct gradle_script *script)
{
    strings_free(&script->repositories);
    settings_free(&script->logins);
    strings_free(&script->secrets);
    strings_free(&script->variables);
}

void gradle_syntax_rewrite(const char *text, char *(*replace)(const char *string, void *context),
                           void *context, struct text *out)
{
    text_add(out, "");
    while (*text) {
        struct token token = read_token(text);
        autofree char *string = token.kind == TOKEN_STRING ? text_of(token) : NULL;
        autofree char *other = string ? replace(string, context) : NULL;

        if (token.kind == TOKEN_COMMENT)
            text_add(out, " ");
        else if (other)
            text_printf(out, "%.*s%s%.*s", (int)(token.start - text), text, other,
                        (int)(token.next - token.end), token.end);
        else
            text_add_bytes(out, text, (size_t)(token.next - text));
        text = token.next;
    }
}
