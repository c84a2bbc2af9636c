/* SPDX-License-Identifier: MIT */
#include "base/policy_syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/reader.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What word processors and web pages put in place of plain characters. */
static const char *const blanks[] = {
    " ", "\t", "\f", SYNTAX_HARD_SPACE, "\xe2\x80\x8b", "\xe3\x80\x80", BYTE_ORDER_MARK};
static const char *const quotes[][2] = {
    {"\"", "\""},
    {"'", "'"},
    {"\xe2\x80\x9c", "\xe2\x80\x9d"},
    {"\xe2\x80\x98", "\xe2\x80\x99"},
};

static void add_utf8(struct text *text, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    uint8_t bytes[4] = {(uint8_t)(leads[extra] | code >> 6 * extra)};

    for (size_t i = 1; i <= extra; i++)
        bytes[i] = (uint8_t)(0x80 | (code >> 6 * (extra - i) & 0x3f));
    text_add_bytes(text, bytes, extra + 1);
}

static uint32_t read_unit(struct reader *reader, bool swapped)
{
    uint32_t unit = reader_number(reader, 2);

    return swapped ? (unit >> 8 | unit << 8) & 0xffff : unit;
}

/* PowerShell's ">" writes UTF-16. */
static void decode(const char *bytes, size_t length, struct text *text)
{
    struct reader reader = reader_over(bytes, length);
    uint32_t mark = reader_number(&reader, 2);

    text_add(text, "");
    if (mark != 0xfeff && mark != 0xfffe) {
        text_add_bytes(text, bytes, length);
        return;
    }
    while (reader.left > 0) {
        uint32_t code = read_unit(&reader, mark == 0xfffe);
        if (code >= 0xd800 && code < 0xdc00)
            code = 0x10000 + ((code & 0x3ff) << 10 | (read_unit(&reader, mark == 0xfffe) & 0x3ff));
        add_utf8(text, code);
    }
}

static bool is_visible_ascii(char byte)
{
    return byte > ' ' && byte <= '~';
}

static size_t blank_at(const char *at)
{
    if (is_visible_ascii(*at) || !*at || *at == ' ')
        return *at == ' ';
    for (size_t i = 0; i < ARRAY_LEN(blanks); i++)
        if (*at == *blanks[i] && string_after(at, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

static char *skip_blanks(char *at)
{
    for (size_t length; (length = blank_at(at));)
        at += length;
    return at;
}

/* Cuts off a comment, final blanks, and the backslash of a line pasted from a shell. */
static void cut_tail(char *value)
{
    char *end = value;
    char quote = '\0';

    for (char *at = value; *at;) {
        char *word = skip_blanks(at);
        bool apart = word != at || at == value;

        if (!*word ||
            (!quote && apart && (*word == '#' || (*word == '\\' && !*skip_blanks(word + 1)))))
            break;
        if (*word == quote)
            quote = '\0';
        else if (!quote && (*word == '"' || *word == '\'') && (apart || word[-1] == '=') &&
                 strchr(word + 1, *word))
            quote = *word;
        for (at = word + 1; is_visible_ascii(*at) && *at != '"' && *at != '\'';)
            at++;
        end = at;
    }
    *end = '\0';
}

static bool parse_value(char **value, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LEN(quotes); i++) {
        if (**value != *quotes[i][0] || !string_after(*value, quotes[i][0]))
            continue;
        char *inside = *value + strlen(quotes[i][0]);
        char *end = strstr(inside, quotes[i][1]);
        if (!end)
            return error_set(error, "the closing %s is missing", quotes[i][1]);
        char *after = skip_blanks(end + strlen(quotes[i][1]));
        if (*after && *after != '#' && !string_equal(after, "\\"))
            break; /* a list of quoted items, or a shell command */
        *end = '\0';
        *value = inside;
        return true;
    }
    cut_tail(*value);
    return true;
}

/* Whether a line that starts with `word` and goes on with `rest` is an item of a list. */
static bool is_item(const char *word, char *rest)
{
    static const char *const firsts[] = {"-",    "localhost", "get",   "head",
                                         "post", "put",       "patch", "delete"};

    if (*skip_blanks(rest) == '=')
        return false;
    for (size_t i = 0; i < ARRAY_LEN(firsts); i++)
        if (string_equal(word, firsts[i]))
            return true;
    return strpbrk(word, ".,*@/[\"'") || string_after(rest, "://");
}

static bool parse_line(char *line, unsigned number, syntax_lines *lines, struct error *error)
{
    char *start = skip_blanks(line);
    char *at = start + (string_after(start, "--") ? 2 : 0);

    if (!*start || *start == '#')
        return true;
    size_t length = 0;
    while (at[length] && at[length] != '=' && at[length] != ':' && at[length] != '#' &&
           !blank_at(at + length))
        length++;
    if (length == 0)
        return error_set(error, "expected KEY = VALUE");
    autofree char *key = xstrndup(at, length);
    for (char *letter = key; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));

    char *value = skip_blanks(at + length);
    bool alone = !*value || *value == '#' || *value == '\\';
    if (is_item(key, at + length)) {
        value = string_equal(key, "-") ? value : start;
        *key = '\0';
    } else if (*value == '=' || (*value == ':' && value[1] != ':')) {
        value = skip_blanks(value + 1);
    }
    if (!parse_value(&value, error))
        return false;
    vec_push(lines,
             (struct syntax_line){number, take_memory(&key), xstrdup(value), alone, start != line});
    return true;
}

bool syntax_split(const char *bytes, size_t length, strings *out)
{
    autotext struct text text = {0};

    decode(bytes, length, &text);
    for (const char *at = text.data;;) {
        size_t span = strcspn(at, "\r\n");

        vec_push(out, xstrndup(at, span));
        at += span;
        if (!*at)
            return at == text.data + text.length;
        at += string_after(at, "\r\r\n") ? 3 : string_after(at, "\r\n") ? 2 : 1;
    }
}

bool syntax_parse(const char *bytes, size_t length, syntax_lines *lines, unsigned *failed_line,
                  struct error *error)
{
    __attribute__((cleanup(strings_free))) strings texts = {0};

    if (!syntax_split(bytes, length, &texts)) {
        *failed_line = (unsigned)texts.count;
        return error_set(error, "this is not text: it holds a NUL byte");
    }
    for (*failed_line = 1; *failed_line <= texts.count; ++*failed_line)
        if (!parse_line(texts.items[*failed_line - 1], *failed_line, lines, error))
            return false;
    return true;
}

bool syntax_tidy_words(char *value, struct error *error)
{
    char *comment = value + strcspn(value, "#");
    char *word = comment;

    while (word > value && !strchr(", \t", word[-1]))
        word--;
    /* Taken for a comment, the fragment of a pasted URL would swallow the rules after it. */
    if (memchr(word, '/', (size_t)(comment - word)) && strpbrk(comment, ", \t"))
        return error_set_with_fix(
            error, error_of("\"#\" in a URL would turn the rest of the line into a comment"),
            "leave out the fragment, or put a space before a comment");
    *comment = '\0';
    for (char *at = value; (at = strstr(at, SYNTAX_HARD_SPACE));)
        memset(at, ' ', strlen(SYNTAX_HARD_SPACE));
    /* Read as a list, the words of such a comment would be rules. */
    if (strstr(value, " ;") || strstr(value, "\t;"))
        return error_set_with_fix(error, error_of("\";\" starts no comment"),
                                  "write \"#\" before a comment, or \",\" between items");
    return true;
}

void syntax_free(syntax_lines *lines)
{
    vec_each (line, lines) {
        free(line->key);
        free(line->value);
    }
    release_memory(&lines->items);
    lines->count = 0;
}
