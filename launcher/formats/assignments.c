/* SPDX-License-Identifier: MIT */
#include "formats/assignments.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_NAME = 100,
    MAX_DEPTH = 32,
};

struct walk {
    const char *at;
    const char *end;
    struct text scope;
    char name[MAX_NAME + 1]; /* of the next value; each dot of a TOML key is a line break here */
    size_t depth;
    struct level {
        size_t scope_length; /* outside it */
        bool is_list;
    } levels[MAX_DEPTH];
    assignment_visitor *visit;
    void *context;
};

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static const char *skip(const char *at, const char *end, const char *set)
{
    while (at < end && is_one_of(*at, set))
        at++;
    return at;
}

static const char *skip_name(const char *at, const char *end)
{
    while (at < end && (isalnum((unsigned char)*at) || is_one_of(*at, "_-.")))
        at++;
    return at;
}

static const char *line_end(const char *at, const char *end)
{
    return memchr(at, '\n', (size_t)(end - at)) ?: end;
}

/* A string that is not closed ends with its line. */
static const char *closing_quote(const char *open, const char *end)
{
    const char *at = open + 1;

    for (; at < end && *at != *open && *at != '\n'; at++)
        at += *at == '\\' && *open == '"' && at + 1 < end;
    return at;
}

static void set_name(char name[MAX_NAME + 1], const char *start, const char *end)
{
    size_t length = end - start < MAX_NAME ? (size_t)(end - start) : MAX_NAME;

    memcpy(name, start, length);
    name[length] = '\0';
}

static bool is_in_list(const struct walk *walk)
{
    return walk->depth > 0 && walk->depth <= MAX_DEPTH && walk->levels[walk->depth - 1].is_list;
}

static void open_level(struct walk *walk, bool is_list)
{
    if (walk->depth++ < MAX_DEPTH) {
        walk->levels[walk->depth - 1] = (struct level){walk->scope.length, is_list};
        if (*walk->name) {
            text_add(&walk->scope, "\n");
            text_add(&walk->scope, walk->name);
        }
    }
    *walk->name = '\0';
}

static void close_level(struct walk *walk)
{
    if (walk->depth > 0 && --walk->depth < MAX_DEPTH) {
        walk->scope.length = walk->levels[walk->depth].scope_length;
        walk->scope.data[walk->scope.length] = '\0';
    }
    *walk->name = '\0';
}

/* TOML's [a.b] and [[a.b]]. */
static void read_heading(struct walk *walk)
{
    const char *end = line_end(walk->at, walk->end);
    bool quoted = false;

    text_clear(&walk->scope);
    text_add(&walk->scope, "\n");
    for (const char *at = skip(walk->at, end, "[ ");
         at < end && (quoted || *at != ']') && walk->scope.length < (size_t)MAX_DEPTH * MAX_NAME;
         at++) {
        if (is_one_of(*at, "\"'"))
            quoted = !quoted;
        else if (quoted || !is_one_of(*at, " \t"))
            text_add_bytes(&walk->scope, *at == '.' && !quoted ? "\n" : at, 1);
    }
    walk->at = end;
}

/* A command's arguments: "--token", "VALUE"; or "NAME=VALUE"; or "Header: VALUE". */
static void visit_item(struct walk *walk, const char *start, const char *end)
{
    const char *mark = skip_name(start, end);
    bool is_named = mark > start && end - mark > 1 && is_one_of(*mark, "=:") && mark[1] != '/';
    const char *value = is_named ? skip(mark + 1, end, " ") : start;

    if (is_named)
        set_name(walk->name, start, mark);
    if (is_named || start == end || *start != '-') {
        walk->visit(
            &(struct assignment){walk->scope.data, walk->name, true, value, (size_t)(end - value)},
            walk->context);
        *walk->name = '\0';
    } else {
        set_name(walk->name, start, end);
    }
}

static void visit_value(struct walk *walk, const char *start, const char *end)
{
    const char *last = strrchr(walk->name, '\n');
    size_t outer = walk->scope.length;

    if (last)
        text_printf(&walk->scope, "\n%.*s", (int)(last - walk->name), walk->name);
    walk->visit(&(struct assignment){walk->scope.data, last ? last + 1 : walk->name, false, start,
                                     (size_t)(end - start)},
                walk->context);
    walk->scope.data[walk->scope.length = outer] = '\0';
}

/* Passes over a word or a string, and returns its start. TOML's may have three quotes. */
static const char *take_word(struct walk *walk, bool quoted, const char **end)
{
    const char *open = walk->at;
    size_t left = (size_t)(walk->end - open);

    if (quoted && left > 3 && open[1] == *open && open[2] == *open &&
        (*end = memmem(open + 3, left - 3, open, 3))) {
        walk->at = *end + 3;
        return skip(open + 3, *end, "\r\n");
    }
    *end = quoted ? closing_quote(open, walk->end) : skip_name(open, walk->end);
    walk->at = *end + (quoted && *end < walk->end);
    return open + quoted;
}

static void read_word(struct walk *walk, bool quoted)
{
    const char *end;
    const char *start = take_word(walk, quoted, &end);

    walk->at = skip(walk->at, walk->end, " \t\r\n");
    if (walk->at < walk->end && is_one_of(*walk->at, ":=")) {
        set_name(walk->name, start, end);
        for (char *dot; !quoted && (dot = strchr(walk->name, '.'));)
            *dot = '\n';
        walk->at++;
    } else if (quoted && is_in_list(walk)) {
        visit_item(walk, start, end);
    } else {
        if (quoted)
            visit_value(walk, start, end);
        *walk->name = '\0';
    }
}

void assignments_in_settings(const char *bytes, size_t length, assignment_visitor *visit,
                             void *context)
{
    struct walk walk = {bytes, bytes + length, .visit = visit, .context = context};

    text_add(&walk.scope, "");
    while (walk.at < walk.end) {
        const char *at = walk.at;
        char next = (char)(at + 1 < walk.end ? at[1] : 0);

        if (is_one_of(*at, "\"'") || skip_name(at, at + 1) > at) {
            read_word(&walk, is_one_of(*at, "\"'"));
        } else if (*at == '#' || (*at == '/' && next == '/')) {
            walk.at = line_end(at, walk.end);
        } else if (*at == '/' && next == '*') {
            walk.at = (const char *)memmem(at, (size_t)(walk.end - at), "*/", 2) ?: walk.end;
            walk.at += walk.at < walk.end ? 2 : 0;
        } else if (*at == '[' && walk.depth == 0 && !*walk.name) {
            read_heading(&walk);
        } else {
            if (is_one_of(*at, "{["))
                open_level(&walk, *at == '[');
            else if (is_one_of(*at, "}]"))
                close_level(&walk);
            walk.at++;
        }
    }
    text_free(&walk.scope);
}

void assignments_in_variables(const char *bytes, size_t length, assignment_visitor *visit,
                              void *context)
{
    const char *last = bytes + length;
    char name[MAX_NAME + 1];

    for (const char *line = bytes, *end; line < last; line = end + (end < last)) {
        end = line_end(line, last);
        const char *start = skip(line, end, "\xef\xbb\xbf \t#");
        if (end - start > (ptrdiff_t)strlen("export ") &&
            memcmp(start, "export ", strlen("export ")) == 0)
            start = skip(start + strlen("export "), end, " \t");
        const char *mark = skip(skip_name(start, end), end, " \t");
        if (mark == end || !is_one_of(*mark, "=:"))
            continue;
        set_name(name, start, skip_name(start, end));
        const char *value = skip(mark + 1, end, " \t");
        const char *stop = value;
        if (value < end && is_one_of(*value, "\"'`")) {
            stop = closing_quote(value++, end);
        } else {
            for (const char *at = value; at < end && !(*at == '#' && at > stop); at++)
                if (!is_one_of(*at, " \t\r"))
                    stop = at + 1;
        }
        visit(&(struct assignment){"\nenv", name, false, value, (size_t)(stop - value)}, context);
    }
}
