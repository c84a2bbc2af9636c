/* SPDX-License-Identifier: MIT */
/* Each function starts at `at` and returns the first byte that it did not use. */
#include "formats/toml.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_DEPTH = 16,    /* of arrays and inline tables */
    MAX_REPEATED = 64, /* [[TABLE]] names whose count is remembered */
};

/* A [[TABLE]], and how often it has occurred. */
struct repeated {
    char *name;
    size_t count;
};

struct toml {
    settings *list;
    bool with_arrays;
    struct repeated repeated[MAX_REPEATED]; /* the one that was used last is first */
    /* For toml_rewrite(): */
    const settings *edited;
    struct text *out;
    const char *copied; /* the text before this is in `out` */
};

static void replace(struct toml *toml, const char *start, const char *end, const char *with)
{
    if (!toml->out)
        return;
    text_add_bytes(toml->out, toml->copied, (size_t)(start - toml->copied));
    text_add(toml->out, with);
    toml->copied = end;
}

/* Skips the characters in `blanks`, and comments. */
static const char *skip(struct toml *toml, const char *at, const char *blanks)
{
    for (; *(at += strspn(at, blanks)) == '#'; at = strchrnul(at, '\n'))
        replace(toml, at, strchrnul(at, '\n'), "");
    return at;
}

static const char *skip_space(struct toml *toml, const char *at)
{
    return skip(toml, at, BLANKS "\n");
}

static void add_utf8(struct text *out, unsigned long code)
{
    static const unsigned char first[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    text_printf(out, "%c", (int)(first[more] | code >> 6 * more));
    while (more-- > 0)
        text_printf(out, "%c", (int)(0x80 | (code >> 6 * more & 0x3f)));
}

/* `at` follows the backslash. An escape that is not valid, or means NUL, stays as it is written. */
static const char *read_escape(const char *at, struct text *out)
{
    static const char letters[] = "btnfre\"\\";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    size_t digits = *at == 'x' ? 2 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;

    if (letter) {
        text_add_bytes(out, &"\b\t\n\f\r\033\"\\"[letter - letters], 1);
        return at + 1;
    }
    if (digits > 0) {
        autofree char *hex = xstrndup(at + 1, digits);
        unsigned long code = strtoul(hex, NULL, 16);

        if (strspn(hex, "0123456789abcdefABCDEF") == digits && code > 0 && code <= 0x10ffff) {
            add_utf8(out, code);
            return at + 1 + digits;
        }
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

static void add_value(struct toml *toml, const char *key, const char *value, const char *start,
                      const char *end)
{
    size_t index = toml->list->count;
    bool added = settings_add(toml->list, key, value);
    autotext struct text quoted = {0};

    if (!toml->out)
        return;
    const char *wanted =
        added && index < toml->edited->count ? toml->edited->items[index].value : "";
    if (string_equal(wanted, value))
        return;
    /* TOML reads a JSON string. */
    text_add_json(&quoted, wanted);
    replace(toml, start, end, quoted.data);
}

static const char *read_pair(struct toml *toml, const char *at, const char *table, unsigned depth);

/* With `key` NULL, nothing is added to the list. */
static const char *read_value(struct toml *toml, const char *at, const char *key, unsigned depth)
{
    autotext struct text text = {0};
    const char *start = at;
    size_t count = 0;

    if (*at != '[' && *at != '{') {
        if (*at == '"' || *at == '\'') {
            at = read_string(at, &text);
        } else {
            at += strcspn(at, "\n#,]}");
            text_add_bytes(&text, start, (size_t)(at - start));
            string_trim(text.data);
        }
        if (key && at > start)
            add_value(toml, key, text_string(&text), start, at);
        return at;
    }
    if (depth == MAX_DEPTH)
        return at;
    do {
        at = skip_space(toml, at + 1);
        text_clear(&text);
        text_printf(&text, "%.*s.", SETTINGS_MAX_KEY, key ?: "");
        if (*start == '{') {
            at = read_pair(toml, at, key ? text.data : NULL, depth + 1);
        } else {
            text_printf(&text, "%zu", count++);
            at = read_value(toml, at, key && toml->with_arrays ? text.data : NULL, depth + 1);
        }
    } while (*(at = skip_space(toml, at)) == ',');
    return at + (*at == (*start == '{' ? '}' : ']'));
}

/* Reads KEY = VALUE. `table` is empty, or ends with a dot, or is NULL as a key may be. */
static const char *read_pair(struct toml *toml, const char *at, const char *table, unsigned depth)
{
    autotext struct text key = {0};

    text_printf(&key, "%.*s", SETTINGS_MAX_KEY, table ?: "");
    const char *end = read_key(at, &key);
    if (*end != '=')
        return at;
    return read_value(toml, end + 1 + strspn(end + 1, BLANKS), table ? key.data : NULL, depth);
}

/* Moves the entry for `name` to the front. NULL if there is none, unless `create` is set. */
static struct repeated *find_repeated(struct toml *toml, const char *name, bool create)
{
    size_t index = 0;

    while (index < MAX_REPEATED - 1 && !string_equal(toml->repeated[index].name, name))
        index++;
    struct repeated found = toml->repeated[index];
    if (!string_equal(found.name, name)) {
        if (!create)
            return NULL;
        free(found.name);
        found = (struct repeated){xstrdup(name), 0};
    }
    memmove(toml->repeated + 1, toml->repeated, index * sizeof(found));
    toml->repeated[0] = found;
    return toml->repeated;
}

/* Reads [TABLE] or [[TABLE]]. A part that names an earlier [[TABLE]] means its last item. */
static const char *read_header(struct toml *toml, const char *at, struct text *table)
{
    autotext struct text name = {0};
    bool repeats = at[1] == '[';

    at = read_key(at + 1 + repeats, &name);
    text_clear(table);
    for (char *rest = name.data, *part;
         table->length < SETTINGS_MAX_KEY && (part = strsep(&rest, "."));) {
        bool adds_item = repeats && !rest;

        text_add(table, part);
        struct repeated *array = find_repeated(toml, table->data, adds_item);
        if (array) {
            array->count += adds_item;
            text_printf(table, ".%zu", array->count - 1);
        }
        text_add(table, ".");
    }
    if (table->length == 0)
        text_add(table, ".");
    return at + strspn(at, "]");
}

static void read_all(struct toml *toml, const char *text)
{
    autotext struct text table = {0};

    text = string_after(text, BYTE_ORDER_MARK) ?: text;
    for (const char *at = text; *(at = skip_space(toml, at)); at = strchrnul(at, '\n')) {
        if (*at == '[') {
            at = read_header(toml, at, &table);
        } else {
            at = read_pair(toml, at, text_string(&table), 0);
        }
        at = skip(toml, at, BLANKS);
        if (*at && *at != '\n')
            replace(toml, at, strchrnul(at, '\n'), " (not TOML)");
    }
    for (size_t i = 0; i < MAX_REPEATED; i++)
        free(toml->repeated[i].name);
}

void toml_parse(const char *text, settings *list)
{
    read_all(&(struct toml){.list = list}, text);
}

void toml_parse_all(const char *text, settings *list)
{
    read_all(&(struct toml){.list = list, .with_arrays = true}, text);
}

void toml_rewrite(const char *text, const settings *edited, struct text *out)
{
    autosettings settings list = {0};
    struct toml toml = {
        .list = &list, .with_arrays = true, .edited = edited, .out = out, .copied = text};

    read_all(&toml, text);
    text_add(out, toml.copied);
}
