/* SPDX-License-Identifier: MIT */
#include "formats/yaml.h"

#include <string.h>

#define BLANKS " \t"
#define SPACE " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_DEPTH = 16,
};

struct parser {
    const char *at;
    settings *list;
    struct text path;
    struct {
        size_t column;
        size_t path_length; /* before its key was added */
    } open[MAX_DEPTH];
    size_t depth;
};

static void skip_line(struct parser *parser)
{
    parser->at = strchrnul(parser->at, '\n');
    parser->at += *parser->at != '\0';
}

static void skip_space(struct parser *parser)
{
    while (*(parser->at += strspn(parser->at, SPACE)) == '#')
        skip_line(parser);
}

static void read_quoted(struct parser *parser, struct text *out)
{
    char quote = *parser->at++;

    for (; *parser->at && *parser->at != '\n'; parser->at++) {
        if (parser->at[1] &&
            (quote == '"' ? *parser->at == '\\' : !!string_after(parser->at, "''")))
            parser->at++;
        else if (*parser->at == quote)
            break;
        text_add_bytes(out, parser->at, 1);
    }
    parser->at += *parser->at == quote;
}

/* Leaves `at` on what follows the scalar and its blanks. The caller owns the result. */
static char *read_scalar(struct parser *parser, bool in_flow)
{
    struct text out = {0};

    text_add(&out, "");
    if (*parser->at == '"' || *parser->at == '\'') {
        read_quoted(parser, &out);
        parser->at += strspn(parser->at, BLANKS);
        return text_take(&out);
    }
    const char *start = parser->at;
    for (; !strchr(in_flow ? "\r\n,]}" : "\r\n", *parser->at); parser->at++)
        if ((*parser->at == ':' && strchr(SPACE, parser->at[1])) ||
            (*parser->at == '#' && (parser->at == start || strchr(BLANKS, parser->at[-1]))))
            break;
    text_add_bytes(&out, start, (size_t)(parser->at - start));
    string_trim(out.data);
    return text_take(&out);
}

static bool open_key(struct parser *parser, const char *key, size_t column)
{
    if (parser->depth == MAX_DEPTH || parser->path.length + strlen(key) >= SETTINGS_MAX_KEY)
        return false;
    parser->open[parser->depth].column = column;
    parser->open[parser->depth].path_length = parser->path.length;
    text_printf(&parser->path, "%s%s", parser->depth++ ? YAML_JOINT : "", key);
    return true;
}

static void close_key(struct parser *parser)
{
    parser->path.length = parser->open[--parser->depth].path_length;
    parser->path.data[parser->path.length] = '\0';
}

static void add(struct parser *parser, const char *value)
{
    if (parser->depth > 0)
        settings_add(parser->list, parser->path.data, value);
}

/* False if the rest cannot be read. Each level opens a key, so MAX_DEPTH bounds the recursion. */
static bool read_flow(struct parser *parser)
{
    skip_space(parser);
    if (*parser->at != '{' && *parser->at != '[') {
        autofree char *value = read_scalar(parser, true);

        add(parser, value);
        return true;
    }
    bool mapping = *parser->at++ == '{';
    add(parser, "");
    for (skip_space(parser); !strchr("]}", *parser->at); skip_space(parser)) {
        const char *start = parser->at;
        autofree char *key = mapping ? read_scalar(parser, true) : xstrdup("-");

        parser->at += mapping && *parser->at == ':';
        if (!open_key(parser, key, SIZE_MAX))
            return false;
        bool whole = read_flow(parser);
        close_key(parser);
        skip_space(parser);
        parser->at += *parser->at == ',';
        if (!whole || parser->at == start)
            return false;
    }
    parser->at += *parser->at != '\0';
    return true;
}

/* A "-" may stand in the same column as the key that it belongs to. */
static bool open_in_block(struct parser *parser, const char *key, size_t column, bool item)
{
    size_t rank = 2 * column + item;

    while (parser->depth > 0 && parser->open[parser->depth - 1].column >= rank)
        close_key(parser);
    return open_key(parser, key, rank);
}

static void read_line(struct parser *parser)
{
    const char *line = parser->at;

    for (bool opened = false;; opened = true) {
        parser->at += strspn(parser->at, BLANKS);
        size_t column = (size_t)(parser->at - line);

        while (*parser->at == '&' || *parser->at == '!') {
            parser->at += strcspn(parser->at, SPACE);
            parser->at += strspn(parser->at, BLANKS);
        }
        if (*parser->at == '{' || *parser->at == '[') {
            read_flow(parser);
            return;
        }
        bool item = *parser->at == '-' && strchr(SPACE, parser->at[1]);
        autofree char *scalar = item ? xstrdup("-") : read_scalar(parser, false);
        if (!item && *parser->at != ':') {
            bool block = strchr("|>", *scalar) && !scalar[strspn(scalar, "|>+-")];

            if (opened || !block)
                add(parser, block ? "" : scalar);
            return;
        }
        parser->at++;
        if (!open_in_block(parser, scalar, column, item))
            return;
    }
}

void yaml_parse(const char *text, settings *list)
{
    struct parser parser = {.at = string_after(text, BYTE_ORDER_MARK) ?: text, .list = list};

    for (; *parser.at; skip_line(&parser))
        read_line(&parser);
    text_free(&parser.path);
}
