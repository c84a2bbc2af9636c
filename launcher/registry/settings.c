#include "registry/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "formats/toml.h"
#include "policy/secret_value.h"

#define BLANKS " \t\r\n"

enum {
    MAX_DEPTH = 16,
};

static bool add(settings *list, const char *group, const char *joint, const char *key,
                const char *value)
{
    autofree char *name = xasprintf("%.*s%s%s", SETTINGS_MAX_KEY, group, *group ? joint : "", key);

    return settings_add(list, name, value);
}

/* Ends a value at its closing quote, or else at a comment. */
static char *cut_value(char *value)
{
    value += strspn(value, BLANKS);
    char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

    if (quote) {
        *quote = '\0';
        return value + 1;
    }
    for (char *at = value; *at; at++)
        if (isspace((unsigned char)*at) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
    return string_trim(value);
}

/* Makes the spellings of one key alike. */
static char *tidy_key(char *key, enum settings_dialect dialect)
{
    char *kept = key;

    for (const char *at = key; *at; at++) {
        if (dialect == SETTINGS_INI && !isspace((unsigned char)*at))
            *kept++ = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
        else if (!strchr(BLANKS "\"'", *at))
            *kept++ = *at;
    }
    *kept = '\0';
    return key;
}

static void parse_lines(char *text, enum settings_dialect dialect, settings *list)
{
    const char *section = "";
    const char *previous = NULL;
    size_t previous_indent = 0;

    for (char *line; (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, BLANKS);

        line = string_trim(line);
        if (!*line || *line == '#' || *line == ';')
            continue;
        if (dialect == SETTINGS_INI && previous && indent > previous_indent) {
            autowiped char *joined = xasprintf("%s %s", list->items[list->count - 1].value, line);
            secret_value_wipe(&list->items[list->count - 1].value);
            list->items[list->count - 1].value = xstrndup(joined, SECRET_VALUE_LIMIT);
            continue;
        }
        previous = NULL;
        if (*line == '[' && strchr(line, ']')) {
            *strchr(line, ']') = '\0';
            section = tidy_key(line + 1, dialect);
            continue;
        }
        char *value = line + strcspn(line, dialect == SETTINGS_INI ? "=:" : "=");
        if (!*value)
            continue;
        *value++ = '\0';
        value += strspn(value, BLANKS);
        tidy_key(line, dialect);
        previous = add(list, section, ".", line, cut_value(value)) ? line : NULL;
        previous_indent = indent;
    }
}

/* Ends the next word in place, without its quotes. NULL at the end. */
static char *netrc_word(char **rest)
{
    char *word = *rest + strspn(*rest, BLANKS);
    bool quoted = *word == '"';
    char *at = word + quoted;
    char *kept = word;

    if (!*word)
        return NULL;
    for (; *at && (quoted ? *at != '"' : !strchr(BLANKS, *at)); at++) {
        at += quoted && *at == '\\' && at[1];
        *kept++ = *at;
    }
    *rest = at + (*at != '\0');
    *kept = '\0';
    return word;
}

/* A value may start with "#", but a keyword may not. */
static char *netrc_keyword(char **rest)
{
    while (*(*rest += strspn(*rest, BLANKS)) == '#')
        *rest += strcspn(*rest, "\n");
    return netrc_word(rest);
}

static char *after_empty_line(char *text)
{
    while (*(text += strcspn(text, "\n")) && text[1 + strspn(text + 1, "\r")] != '\n')
        text++;
    return text;
}

static void parse_netrc(char *text, settings *list)
{
    const char *machine = NULL;

    for (const char *word; (word = netrc_keyword(&text));) {
        if (string_equal(word, "default")) {
            machine = NULL;
        } else if (string_equal(word, "macdef")) {
            text = after_empty_line(text);
        } else if (string_equal(word, "machine")) {
            machine = netrc_word(&text);
        } else if (string_equal(word, "login") || string_equal(word, "password") ||
                   string_equal(word, "account")) {
            const char *value = netrc_word(&text);
            if (machine && value)
                add(list, machine, " ", word, value);
        }
    }
}

static char *decode_entities(char *text)
{
    static const char *const entities[][2] = {
        {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}};
    char *kept = text;

    for (const char *at = text; *at;) {
        size_t i = 0;
        while (i < ARRAY_LEN(entities) && !string_after(at, entities[i][0]))
            i++;
        *kept++ = *(i < ARRAY_LEN(entities) ? entities[i][1] : at);
        at += i < ARRAY_LEN(entities) ? strlen(entities[i][0]) : 1;
    }
    *kept = '\0';
    return text;
}

static void parse_xml(char *text, settings *list)
{
    const char *open[MAX_DEPTH] = {""};
    size_t depth = 0;
    char *content = NULL; /* of the element that was opened last, while it has no child */

    for (char *tag; (tag = strchr(text, '<'));) {
        char *data = string_after(tag, "<![CDATA[") ? tag + strlen("<![CDATA[") : NULL;
        const char *ending = data ? "]]>" : string_after(tag, "<!--") ? "-->" : ">";
        char *end = strstr(tag, ending);

        if (!end)
            return;
        bool empty = end[-1] == '/';
        *tag++ = *end = '\0';
        if (content == text)
            decode_entities(content);
        text = end + strlen(ending);
        if (data && content) {
            content = data;
        } else if (*tag == '/' && depth > 0) {
            if (content && depth < MAX_DEPTH)
                add(list, open[depth - 1], ".", open[depth], string_trim(content));
            content = NULL;
            depth--;
        } else if (isalpha((unsigned char)*tag) && !empty) {
            tag[strcspn(tag, BLANKS)] = '\0';
            if (++depth < MAX_DEPTH)
                open[depth] = tag;
            add(list, "", "", tag, "");
            content = text;
        }
    }
}

void settings_parse(const char *text, enum settings_dialect dialect, settings *list)
{
    const char *start = string_after(text, "\xef\xbb\xbf") ?: text;
    autofree char *copy = xstrdup(start);

    if (dialect == SETTINGS_NETRC)
        parse_netrc(copy, list);
    else if (dialect == SETTINGS_TOML)
        toml_parse(copy, list);
    else if (dialect == SETTINGS_XML)
        parse_xml(copy, list);
    else
        parse_lines(copy, dialect, list);
    explicit_bzero(copy, strlen(start));
}
