/* Each function starts at `at` and returns the first byte that it did not use. */
#include "formats/toml.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"

enum {
    MAX_DEPTH = 16, /* of inline tables */
};

/* Skips blanks, line ends and comments. */
static const char *skip_space(const char *at)
{
    while (*(at += strspn(at, BLANKS "\n")) == '#')
        at = strchrnul(at, '\n');
    return at;
}

/* `at` follows the backslash. A code beyond ASCII stays as it is written. */
static const char *read_escape(const char *at, struct text *out)
{
    static const char letters[] = "btnfr\"\\";
    const char *letter = *at ? strchr(letters, *at) : NULL;

    if (letter) {
        text_add_bytes(out, &"\b\t\n\f\r\"\\"[letter - letters], 1);
        return at + 1;
    }
    if (string_after(at, "u00") && at[3] >= '2' && at[3] <= '7' && at[4]) {
        text_printf(out, "%c", (int)strtol((char[]){at[3], at[4], '\0'}, NULL, 16));
        return at + strlen("u0000");
    }
    if (strspn(at, BLANKS "\n") == 0)
        text_add(out, "\\");
    return at + strspn(at, BLANKS "\n");
}

/* A one-line string that lacks its closing quote ends with the line. */
static const char *read_string(const char *at, struct text *out)
{
    const char triple[] = {*at, *at, *at, '\0'};
    bool multiline = string_after(at, triple);
    const char *quote = multiline ? triple : triple + 2;

    at += strlen(quote);
    if (multiline)
        at = string_after(at, "\n") ?: string_after(at, "\r\n") ?: at;
    while (*at && (multiline || *at != '\n')) {
        /* A multi-line string may end in quotes of its own. */
        if (string_after(at, quote) && !(multiline && at[3] == *quote))
            return at + strlen(quote);
        if (*at == '\\' && *quote == '"')
            at = read_escape(at + 1, out);
        else
            text_add_bytes(out, at++, 1);
    }
    return at;
}

/* Appends a key, without its quotes and the blanks around its dots. */
static const char *read_key(const char *at, struct text *out)
{
    while (*(at += strspn(at, BLANKS)) && !strchr("=]}#,\n", *at)) {
        if (*at == '"' || *at == '\'')
            at = read_string(at, out);
        else
            text_add_bytes(out, at++, 1);
    }
    return at;
}

/* Skips an array or an inline table, with all that is nested in it. */
static const char *skip_brackets(const char *at)
{
    autotext struct text unused = {0};
    size_t depth = 0;

    do {
        depth += *at == '[' || *at == '{';
        depth -= *at == ']' || *at == '}';
        at = *at == '"' || *at == '\'' ? read_string(at, &unused) : at + 1;
    } while (depth > 0 && *(at = skip_space(at)));
    return at;
}

/* Reads KEY = VALUE. `table` is empty, or ends with a dot. */
static const char *read_pair(const char *at, const char *table, unsigned depth, settings *list)
{
    autotext struct text key = {0};
    autotext struct text value = {0};

    text_add_bytes(&key, table, strnlen(table, SETTINGS_MAX_KEY));
    at = read_key(at, &key);
    if (*at != '=')
        return at;
    at += 1 + strspn(at + 1, BLANKS);
    if (*at == '[' || (*at == '{' && depth == MAX_DEPTH))
        return skip_brackets(at);
    if (*at == '{') {
        text_add(&key, ".");
        do
            at = skip_space(read_pair(skip_space(at + 1), key.data, depth + 1, list));
        while (*at == ',');
        return at + (*at == '}');
    }
    if (*at == '"' || *at == '\'') {
        at = read_string(at, &value);
    } else {
        text_add_bytes(&value, at, strcspn(at, BLANKS "\n#,}"));
        at += value.length;
    }
    settings_add(list, text_string(&key), text_string(&value));
    return at;
}

void toml_parse(const char *text, settings *list)
{
    autotext struct text table = {0};

    for (const char *at = text; *(at = skip_space(at)); at = strchrnul(at, '\n')) {
        if (*at == '[') {
            text_clear(&table);
            at = read_key(at + 1, &table);
            text_add(&table, ".");
        } else {
            at = read_pair(at, text_string(&table), 0, list);
        }
    }
}
