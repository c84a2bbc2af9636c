/* SPDX-License-Identifier: MIT */
#include "base/columns.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/file.h"
#include "base/report.h"

enum {
    GAP = 2,
    MOST_COLUMNS = 16,
    NARROWEST = 40,
};

static const char *colour_of(enum style style)
{
    static const char *const codes[] = {
        [STYLE_HEADING] = "1",  [STYLE_FAINT] = "2", [STYLE_GOOD] = "32",
        [STYLE_WARNING] = "33", [STYLE_BAD] = "31",
    };
    static int wanted = -1;

    if (wanted < 0)
        wanted = !*(getenv("NO_COLOR") ?: "") && !string_equal(getenv("TERM"), "dumb") &&
                 isatty(STDOUT_FILENO);
    return wanted ? codes[style] : NULL;
}

static void add_coloured(struct text *text, enum style style, const char *safe)
{
    const char *colour = colour_of(style);

    if (colour)
        text_printf(text, "\033[%sm%s\033[0m", colour, safe);
    else
        text_add(text, safe);
}

void text_add_styled(struct text *text, enum style style, const char *string)
{
    autofree char *safe = string_escaped(string);

    add_coloured(text, style, safe);
}

/* Escaped text is UTF-8, whatever the user's locale. */
size_t string_width(const char *string, size_t length)
{
    static locale_t utf8;
    mbstate_t state = {0};
    size_t width = 0;

    while (width < length && (unsigned char)string[width] < 0x80)
        width++;
    if (width == length)
        return width;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    for (size_t at = width; at < length;) {
        wchar_t wide = L'?';
        size_t size = mbrtowc(&wide, string + at, length - at, &state);
        int columns = wcwidth(wide);
        width += columns < 0 ? 1 : (size_t)columns;
        at += size > 0 && size <= length - at ? size : 1;
    }
    uselocale(before);
    return width;
}

static size_t cell_width(const struct columns_entry *row, size_t column)
{
    return string_width(row->cells.items[column], strlen(row->cells.items[column]));
}

void columns_add_row(struct columns *table, enum style style, const char *const *cells,
                     size_t count)
{
    struct columns_entry row = {.style = style};

    while (count > 0 && (!cells[count - 1] || !*cells[count - 1]))
        count--;
    for (size_t i = 0; i < count && i < MOST_COLUMNS; i++)
        vec_push(&row.cells, string_escaped(cells[i] ? cells[i] : ""));
    vec_push(&table->rows, row);
}

void columns_line(struct columns *table, enum style style, const char *format, ...)
{
    autotext struct text line = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    columns_row(table, style, text_string(&line));
}

/* Where each column starts. A cell counts only if it leaves the later columns a fair share. */
static void place_columns(const struct columns *table, size_t starts[MOST_COLUMNS])
{
    starts[0] = 0;
    for (size_t column = 0; column + 1 < MOST_COLUMNS; column++) {
        size_t widest = 0;

        vec_each (row, &table->rows) {
            if (row->cells.count <= column + 1)
                continue;
            size_t width = cell_width(row, column);
            bool fair = !table->width || starts[column] + width + GAP <= table->width * 5 / 8;
            if (fair && width > widest && width <= (table->widest_cell ?: SIZE_MAX))
                widest = width;
        }
        starts[column + 1] = starts[column] + widest + GAP;
    }
}

/* Adds `string` from column `at`, breaking it at spaces, and returns the column where it ends. */
static size_t add_wrapped(struct text *out, const char *string, size_t at, size_t width)
{
    size_t indent = at + strspn(string, " ");

    for (bool first = true; *string; first = false) {
        size_t spaces = strspn(string, " ");
        size_t length = spaces + strcspn(string + spaces, " ");

        if (!first && at + string_width(string, length) > width) {
            text_printf(out, "\n%*s", (int)indent, "");
            at = indent;
            string += spaces;
            length -= spaces;
        }
        text_add_bytes(out, string, length);
        at += string_width(string, length);
        string += length;
    }
    return at;
}

void columns_add_cell(struct columns_cursor *line, size_t start, enum style style, const char *safe)
{
    size_t width = line->width ?: SIZE_MAX;
    size_t needed = string_width(safe, strlen(safe));
    size_t word = string_width(safe, strcspn(safe, " "));

    /* A word cannot be broken, so one that would stick out is moved to the left. */
    if (start > 0 && start + word > width)
        start = word + 2UL * GAP < width ? width - word : 2UL * GAP;
    if (line->at > 0 && line->at + GAP > start) {
        if (line->at + GAP + needed <= width) {
            start = line->at + GAP;
        } else {
            text_add(line->out, "\n");
            line->at = 0;
        }
    }
    text_printf(line->out, "%*s", (int)(start - line->at), "");
    line->at = start + needed;

    autotext struct text wrapped = {0};
    if (line->at > width)
        line->at = add_wrapped(&wrapped, safe, start, width);
    add_coloured(line->out, style, wrapped.data ?: safe);
}

static void take_lines(struct columns *table, bool coloured, strings *lines)
{
    size_t starts[MOST_COLUMNS];

    place_columns(table, starts);
    vec_each (row, &table->rows) {
        autotext struct text plain = {0};
        struct columns_cursor cursor = {.out = &plain, .width = row->unbroken ? 0 : table->width};
        struct text line = {0};

        for (size_t i = 0; i < row->cells.count; i++)
            columns_add_cell(&cursor, starts[i], STYLE_PLAIN, row->cells.items[i]);
        add_coloured(&line, coloured ? row->style : STYLE_PLAIN, text_string(&plain));
        vec_push(lines, text_take(&line));
        strings_free(&row->cells);
    }
    release_memory(&table->rows.items);
    table->rows.count = 0;
}

void columns_to_lines(struct columns *table, strings *lines)
{
    take_lines(table, false, lines);
}

void columns_print(struct columns *table)
{
    __attribute__((cleanup(strings_free))) strings lines = {0};
    autotext struct text out = {0};

    take_lines(table, true, &lines);
    vec_each (line, &lines)
        text_printf(&out, "%s\n", *line);
    stdout_write(&out);
}

size_t stdout_width(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
        return 80;
    return size.ws_col < NARROWEST ? NARROWEST : size.ws_col;
}

void stdout_write(const struct text *text)
{
    if (file_write_all(STDOUT_FILENO, text_string(text), text->length))
        return;
    if (errno == EPIPE) /* the reader, such as head, has seen enough */
        _exit(128 + SIGPIPE);
    die_errno("cannot write the output");
}

void stdout_line(const char *format, ...)
{
    autotext struct text line = {0};
    autotext struct text safe = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    text_add_escaped(&safe, text_string(&line));
    text_add(&safe, "\n");
    stdout_write(&safe);
}
