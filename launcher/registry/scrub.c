/* SPDX-License-Identifier: MIT */
#include "registry/scrub.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/urlpath.h"
#include "policy/secret_value.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CDATA "<![CDATA["

enum {
    MAX_KEY = 200,
    MAX_LOGIN = 3 * SECRET_VALUE_LIMIT,
};

struct cursor {
    struct scrub *scrub;
    struct text *out;
    const char *at;
    const char *line; /* the first character of this line that is not blank */
    bool xml;
    char quote;     /* that of the string which `at` is in, or 0 */
    unsigned depth; /* of the braces that are open on this line */
};

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool names_credential(const char *key, size_t length)
{
    static const char *const endings[] = {"auth",   "authident",  "authorization", "credentials",
                                          "key",    "passphrase", "passwd",        "password",
                                          "secret", "token",      "_pass",         ".pass"};

    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        size_t ending = strlen(endings[i]);

        if (length >= ending && strncasecmp(key + length - ending, endings[i], ending) == 0)
            return true;
    }
    return false;
}

/* As in "always-auth = true", or the registry of a scope that is named "auth". */
static bool is_ordinary(const char *value)
{
    return !*value || strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0 ||
           string_after(value, "https://") || string_after(value, "http://");
}

bool scrub_is_credential(const char *key, const char *value)
{
    return names_credential(key, strlen(key)) && !is_ordinary(value);
}

static const char *look_up(const struct scrub *scrub, const char *value)
{
    for (size_t i = scrub->known.count; i-- > 0;) {
        const struct setting *known = &scrub->known.items[i];

        if (string_equal(known->key, value) || string_equal(known->value, value))
            return known->value;
    }
    return NULL;
}

static char *unescape(const char *written)
{
    static const char *const escapes[][2] = {
        {"&amp;", "&"}, {"&lt;", "<"},  {"&gt;", ">"},  {"&quot;", "\""}, {"&apos;", "'"},
        {"''", "'"},    {"\\\\", "\\"}, {"\\\"", "\""}, {"\\:", ":"},     {"\\=", "="},
        {"\\#", "#"},   {"\\;", ";"},   {"\\!", "!"},   {"\\/", "/"},
    };
    struct text plain = {0};

    while (*written) {
        size_t i = 0;

        while (i < ARRAY_LEN(escapes) && !string_after(written, escapes[i][0]))
            i++;
        text_add_bytes(&plain, i < ARRAY_LEN(escapes) ? escapes[i][1] : written, 1);
        written += i < ARRAY_LEN(escapes) ? strlen(escapes[i][0]) : 1;
    }
    return text_take(&plain);
}

/* What the box gets for a credential that is spelt as `written`. */
static const char *stand_in(struct scrub *scrub, const char *key, const char *written)
{
    autowiped char *expanded = scrub->expand(written);
    autowiped char *plain = unescape(expanded);
    autowiped char *decoded = xstrdup(plain);
    const char *found = look_up(scrub, written) ?: look_up(scrub, expanded) ?: look_up(scrub, plain);

    if (!found && urlpath_decode(decoded))
        found = look_up(scrub, decoded);
    /* It refers to a variable that is not set, and the tool has its own way to complain. */
    if (!*expanded)
        return written;
    scrub->replaced |= !string_equal(found, written) && string_equal(expanded, written);
    if ((!found || string_equal(found, SCRUB_WITHHELD)) &&
        !strings_contain(&scrub->withheld, key) && scrub->withheld.count < MAX_KEY)
        vec_push(&scrub->withheld, xstrdup(key));
    return found ?: SCRUB_WITHHELD;
}

static void copy_until(struct cursor *cursor, const char *end)
{
    text_add_bytes(cursor->out, cursor->at, (size_t)(end - cursor->at));
    cursor->at = end;
}

static void replace(struct cursor *cursor, const char *key, const char *start, const char *end)
{
    autowiped char *written = xstrndup(start, (size_t)(end - start));

    copy_until(cursor, start);
    text_add(cursor->out, stand_in(cursor->scrub, key, written));
    cursor->at = end;
}

/* At "://". A password that lacks its escapes may hold a slash, and a path may hold an "@". */
static bool take_authority(struct cursor *cursor)
{
    const char *login = string_after(cursor->at, "://");
    const char *at_sign = NULL;
    const char *colon = NULL;
    bool in_path = false;

    if (!login)
        return false;
    for (const char *at = login; at < login + MAX_LOGIN && !strchr(" \t\r\n\"<", *at); at++) {
        /* The next URL of a list, as in GOPROXY. */
        if (strchr(",|", *at) && (string_after(at + 1, "http:") || string_after(at + 1, "https:")))
            break;
        if (*at == ':' && !colon && !at_sign && !in_path && *login != '[')
            colon = at;
        if (*at == '@')
            at_sign = at;
        in_path |= *at == '/';
        if (*at == '/' && (at_sign || !colon || colon + 1 + strspn(colon + 1, "0123456789") == at))
            break;
    }
    bool has_password = at_sign && colon && colon + 1 < at_sign;
    /* With no password, the user's name is the token; but "git" is only a name. */
    if (has_password)
        replace(cursor, "a URL", colon + 1, at_sign);
    else if (at_sign && at_sign > login && !string_after(login, "git@"))
        replace(cursor, "a URL", login, colon ?: at_sign);
    const char *host = at_sign ?: login;
    while (is_word(*host) || host == at_sign)
        host++;
    copy_until(cursor, host);
    return true;
}

static bool take_known(struct cursor *cursor)
{
    vec_each (known, &cursor->scrub->known) {
        if (*known->key != *cursor->at || strlen(known->key) < SECRET_VALUE_DISTINCT ||
            !string_after(cursor->at, known->key))
            continue;
        text_add(cursor->out, look_up(cursor->scrub, known->key));
        cursor->at += strlen(known->key);
        cursor->scrub->replaced = true;
        return true;
    }
    return false;
}

static const char *line_end(const char *at)
{
    return at + strcspn(at, "\r\n");
}

/* Where the value starts if the word from `at` to `end` is a key, or NULL. */
static const char *after_separator(const struct cursor *cursor, const char *end)
{
    bool quoted = cursor->quote && *end == cursor->quote;
    bool first = cursor->at == cursor->line || (quoted && *cursor->line == cursor->quote);
    const char *next = end + quoted + strspn(end + quoted, BLANKS);

    if (cursor->xml && *end == '>' && cursor->at[-1] == '<')
        return end + 1 + strspn(end + 1, BLANKS "\r\n");
    if (*next == '=' || (*next == ':' && (quoted || first || isspace((unsigned char)next[1]))))
        return next + 1 + strspn(next + 1, BLANKS);
    return first && !cursor->xml && next > end + quoted ? next : NULL;
}

static const char *closing_quote(const char *at, char quote)
{
    for (; *at && *at != '\n'; at++) {
        if ((quote == '"' && *at == '\\' && at[1]) || (quote == '\'' && string_after(at, "''")))
            at++;
        else if (*at == quote)
            break;
    }
    return at;
}

/* Moves `*start` past what opens a value, and returns the value's end. */
static const char *value_end(const struct cursor *cursor, const char **start, char open_quote)
{
    const char *at = *start;

    if (string_after(at, CDATA))
        return strstr(*start += strlen(CDATA), "]]>") ?: strchr(at, '\0');
    if (string_after(at, "\"\"\"") || string_after(at, "'''")) {
        *start += 3 + strspn(at + 3, "\r\n");
        return strstr(*start, *at == '"' ? "\"\"\"" : "'''") ?: strchr(at, '\0');
    }
    if (open_quote)
        return closing_quote(at, open_quote);
    if (!cursor->xml && (*at == '"' || *at == '\''))
        return closing_quote(++*start, *at);
    for (unsigned inner = 0; *at && (cursor->xml ? *at != '<' : !strchr("\r\n", *at)); at++) {
        if (!cursor->xml && ((strchr("#;", *at) && strchr(BLANKS, at[-1])) ||
                             (cursor->depth && !inner && strchr(",}", *at))))
            break;
        inner = *at == '{' || (inner && *at != '}');
    }
    while (at > *start && isspace((unsigned char)at[-1]))
        at--;
    return at;
}

/* A table, a list, or YAML's mark for text on the next lines. What is in it is judged in turn. */
static bool opens_block(const char *value)
{
    if (*value == '|' || *value == '>')
        return value + 1 + strspn(value + 1, "+-" BLANKS) == line_end(value);
    return (*value == '{' || *value == '[') &&
           (strchr(BLANKS "\r\n\"']}", value[1]) || string_after(value + 1, "url"));
}

/* At the start of a word. */
static bool take_setting(struct cursor *cursor)
{
    const char *end = cursor->at;

    while (is_word(*end))
        end++;
    size_t length = (size_t)(end - cursor->at);
    const char *value = names_credential(cursor->at, length) ? after_separator(cursor, end) : NULL;
    if (!value || (!cursor->xml && opens_block(value)))
        return false;
    char open_quote = (char)(*end == cursor->quote ? 0 : cursor->quote);
    const char *start = value;
    const char *stop = value_end(cursor, &start, open_quote);
    autowiped char *written = xstrndup(start, (size_t)(stop - start));
    autofree char *key = xstrndup(cursor->at, length < MAX_KEY ? length : MAX_KEY);

    if (is_ordinary(written))
        return false;
    replace(cursor, key, start, stop);
    while (start > value && *cursor->at == *value && cursor->at - stop < start - value)
        copy_until(cursor, cursor->at + 1);
    cursor->quote = open_quote;
    return true;
}

static bool take_comment(struct cursor *cursor)
{
    const char *at = cursor->at;

    if (cursor->xml && string_after(at, "<!--")) {
        const char *end = strstr(at, "-->");

        cursor->at = end ? end + strlen("-->") : strchr(at, '\0');
        return true;
    }
    if (cursor->xml || cursor->quote ||
        !(at == cursor->line                     ? strchr("#;", *at)
          : *at == '#' && strchr(BLANKS, at[-1]) ? at
                                                 : NULL))
        return false;
    cursor->at = line_end(at);
    return true;
}

static void take_character(struct cursor *cursor)
{
    char c = *cursor->at;
    bool escapes = cursor->quote == '"' && c == '\\' && cursor->at[1] && cursor->at[1] != '\n';

    copy_until(cursor, cursor->at + 1 + escapes);
    if (c == '\n') {
        cursor->line = cursor->at + strspn(cursor->at, BLANKS);
        cursor->quote = 0;
        cursor->depth = 0;
    } else if (cursor->quote) {
        cursor->quote = (char)(c == cursor->quote ? 0 : cursor->quote);
    } else if (!cursor->xml && (c == '"' || c == '\'')) {
        cursor->quote = c;
    } else if (c == '{' || (c == '}' && cursor->depth)) {
        cursor->depth += c == '{' ? 1U : -1U;
    }
}

void scrub_file(struct scrub *scrub, const char *file, struct text *out)
{
    const char *body = string_after(file, BYTE_ORDER_MARK) ?: file;
    struct cursor cursor = {scrub, out, file, .line = body + strspn(body, BLANKS),
                            .xml = body[strspn(body, BLANKS "\r\n")] == '<'};

    copy_until(&cursor, cursor.line);
    while (*cursor.at) {
        bool starts_word =
            is_word(*cursor.at) && (cursor.at == cursor.line || !is_word(cursor.at[-1]));

        if (!take_comment(&cursor) && !take_authority(&cursor) &&
            !(starts_word && take_setting(&cursor)) && !take_known(&cursor))
            take_character(&cursor);
    }
}

/* A JSON object, whose tokens are replaced one by one. */
static bool is_pnpms_logins(const char *value)
{
    return *value == '{' && strstr(value, "authToken\"");
}

char *scrub_variable(struct scrub *scrub, const char *name, const char *value)
{
    struct text out = {0};
    struct cursor cursor = {scrub, &out, value, .line = value};

    if ((scrub_is_credential(name, value) && !is_pnpms_logins(value)) || look_up(scrub, value))
        return xstrdup(stand_in(scrub, name, value));
    while (*cursor.at) {
        bool starts_word = is_word(*cursor.at) && cursor.at > value && !is_word(cursor.at[-1]);

        if (!take_authority(&cursor) && !(starts_word && take_setting(&cursor)) &&
            !take_known(&cursor))
            take_character(&cursor);
    }
    return text_take(&out);
}
