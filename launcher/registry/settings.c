/* SPDX-License-Identifier: MIT */
#include "registry/settings.h"

#include <ctype.h>
#include <expat.h>
#include <stdlib.h>
#include <string.h>

#include "base/netrc.h"
#include "formats/toml.h"

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_DEPTH = 16,
    MAX_CONTINUED = 8000, /* bytes of a value that spans lines */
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
            char **last = &list->items[list->count - 1].value;
            autofree char *joined = xasprintf("%s %s", *last, line);

            free(*last);
            *last = xstrndup(joined, MAX_CONTINUED);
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

/* Appends a key or a value of Java's, up to one of `ends`. */
static const char *read_property_text(const char *at, const char *ends, struct text *out)
{
    for (; *at && !strchr(ends, *at); at++) {
        if (*at == '\\' && at[1] && strchr("\r\n", at[1])) {
            at += string_after(at + 1, "\r\n") ? 2 : 1;
            at += strspn(at + 1, " \t");
        } else if (*at == '\\' && at[1] && at[1] != 'u') {
            at++;
            text_add_bytes(out, *at == 'n' ? "\n" : *at == 't' ? "\t" : at, 1);
        } else {
            text_add_bytes(out, at, 1);
        }
    }
    return at;
}

static void parse_properties(const char *at, settings *list)
{
    for (; *(at += strspn(at, BLANKS)); at += strcspn(at, "\r\n")) {
        autotext struct text key = {0};
        autotext struct text value = {0};

        if (*at == '#' || *at == '!')
            continue;
        at = read_property_text(at, BLANKS "=:", &key);
        at += strspn(at, " \t");
        at += *at == '=' || *at == ':';
        at = read_property_text(at + strspn(at, " \t"), "\r\n", &value);
        settings_add(list, text_string(&key), text_string(&value));
    }
}

struct xml_state {
    settings *list;
    char names[MAX_DEPTH][64]; /* of the open elements, from index 1 */
    size_t depth;
    struct text content; /* of the element that opened last */
    bool is_leaf;        /* that element has not closed */
};

static void on_xml_start(void *data, const char *name, const char **attributes)
{
    struct xml_state *xml = data;
    const char *local = strchr(name, ':') ? strchr(name, ':') + 1 : name;

    (void)attributes;
    if (++xml->depth < MAX_DEPTH)
        string_copy(xml->names[xml->depth], sizeof(xml->names[0]), local);
    settings_add(xml->list, local, "");
    text_clear(&xml->content);
    xml->is_leaf = true;
}

static void on_xml_text(void *data, const char *text, int length)
{
    text_add_bytes(&((struct xml_state *)data)->content, text, (size_t)length);
}

static void on_xml_end(void *data, const char *name)
{
    struct xml_state *xml = data;

    (void)name;
    if (xml->is_leaf && xml->depth < MAX_DEPTH && xml->content.length > 0)
        add(xml->list, xml->names[xml->depth - 1], ".", xml->names[xml->depth],
            string_trim(xml->content.data));
    xml->is_leaf = false;
    xml->depth--;
}

/* Maven also knows HTML's entities. Their spelling is kept. */
static void on_xml_unknown_entity(void *data, const char *name, int is_parameter)
{
    (void)is_parameter;
    text_printf(&((struct xml_state *)data)->content, "&%s;", name);
}

/* With `encoding` NULL, the file's own declaration counts. */
static bool parse_xml(const struct text *file, const char *encoding, settings *list,
                      struct error *error)
{
    autosettings settings found = {0};
    struct xml_state xml = {.list = &found};
    const char *start = string_after(text_string(file), BYTE_ORDER_MARK) ?: text_string(file);
    const char *first = start + strspn(start, BLANKS);
    XML_Parser parser = XML_ParserCreate(encoding);

    if (!parser)
        return error_set(error, "out of memory");
    /* XML allows nothing before its declaration, but a pasted file often has a blank line. */
    start = string_after(first, "<?xml") ? first : start;
    XML_SetUserData(parser, &xml);
    XML_SetElementHandler(parser, on_xml_start, on_xml_end);
    XML_SetCharacterDataHandler(parser, on_xml_text);
    XML_SetSkippedEntityHandler(parser, on_xml_unknown_entity);
    XML_UseForeignDTD(parser, XML_TRUE);
    XML_Parse(parser, start, (int)(text_string(file) + file->length - start), XML_TRUE);
    enum XML_Error code = XML_GetErrorCode(parser);
    bool valid = code == XML_ERROR_NONE || (code == XML_ERROR_NO_ELEMENTS && found.count == 0);

    if (!valid)
        error_set(error, "line %lu: %s", (unsigned long)XML_GetCurrentLineNumber(parser),
                  code == XML_ERROR_NO_ELEMENTS ? "an element is not closed"
                                                : XML_ErrorString(code));
    for (size_t i = 0; valid && i < found.count; i++)
        settings_add(list, found.items[i].key, found.items[i].value);
    XML_ParserFree(parser);
    text_free(&xml.content);
    return valid;
}

bool settings_parse(const struct text *file, enum settings_dialect dialect, settings *list,
                    struct error *error)
{
    autofree char *copy =
        xstrdup(string_after(text_string(file), BYTE_ORDER_MARK) ?: text_string(file));

    /* Maven reads code pages that expat does not know. Latin-1 accepts the bytes of them all. */
    if (dialect == SETTINGS_XML)
        return parse_xml(file, NULL, list, error) || parse_xml(file, "ISO-8859-1", list, error);
    if (dialect == SETTINGS_NETRC)
        netrc_parse(copy, list);
    else if (dialect == SETTINGS_TOML)
        toml_parse(copy, list);
    else if (dialect == SETTINGS_TOML_ARRAYS)
        toml_parse_all(copy, list);
    else if (dialect == SETTINGS_PROPERTIES)
        parse_properties(copy, list);
    else
        parse_lines(copy, dialect, list);
    return true;
}
