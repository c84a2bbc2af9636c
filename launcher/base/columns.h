/* SPDX-License-Identifier: MIT */
/* Rows in aligned columns. Every string is escaped; colour needs a terminal and no NO_COLOR. */
#pragma once

#include "base/text.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
};

struct columns_entry {
    enum style style;
    bool unbroken; /* it stays one line, however long */
    strings cells;
};

/* Empty when zeroed. */
struct columns {
    /*
     * With 0, each row is one line, however long. Otherwise a cell that would push the table past
     * this many columns sends the rest of its row to the next line, and long text is wrapped.
     */
    size_t width;
    size_t widest_cell; /* if not 0, a wider cell does not widen its column, but shifts its row */
    VEC(struct columns_entry) rows;
};

/* columns_row(&table, STYLE_PLAIN, "a", "b") adds a row, copying the cells. NULL is empty. */
#define columns_row(table, style, ...) \
    columns_add_row(table, style, (const char *[]){__VA_ARGS__}, \
                    sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
void columns_add_row(struct columns *table, enum style style, const char *const *cells,
                     size_t count);
/* Adds a heading or a remark. If it is wrapped, each part keeps its indent. */
void columns_line(struct columns *table, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Empties the table into `lines`, one for each row, with no colour. This suits report_rows(). */
void columns_to_lines(struct columns *table, strings *lines);
/* Prints the table on stdout and empties it; or dies. */
void columns_print(struct columns *table);

/* A line that is being added to `out`, for a table that is streamed and so has fixed columns. */
struct columns_cursor {
    struct text *out;
    size_t width; /* as in struct columns */
    size_t at;    /* the column where the line ends so far */
};

/*
 * Adds a cell, which must be escaped already, at column `start`. If the line has passed that
 * column, the cell follows directly, or goes to the next line if it would not fit.
 */
void columns_add_cell(struct columns_cursor *line, size_t start, enum style style,
                      const char *safe);

/* Adds `string`, escaped and in `style`. */
void text_add_styled(struct text *text, enum style style, const char *string);
/* The number of columns that an escaped string takes. */
size_t string_width(const char *string, size_t length);

/* The width of the terminal on stdout, or 80. */
size_t stdout_width(void);
/* These write to stdout, or die: `text` as it is, and one line with its contents escaped. */
void stdout_write(const struct text *text);
void stdout_line(const char *format, ...) PRINTF_LIKE(1, 2);
