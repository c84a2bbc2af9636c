/* Aligned output on stdout. Every string is escaped; colour needs a terminal and no NO_COLOR. */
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

struct table_row {
    enum style style;
    bool unbroken; /* it stays one line, however long */
    strings cells;
};

/* Empty when zeroed. */
struct text_table {
    /*
     * With 0, each row is one line, however long. Otherwise a cell that would push the table past
     * this many columns sends the rest of its row to the next line, and long text is wrapped.
     */
    size_t width;
    VEC(struct table_row) rows;
};

/* table_row(&table, STYLE_PLAIN, "a", "b") adds a row, copying the cells. NULL is empty. */
#define table_row(table, style, ...) \
    table_add_row(table, style, (const char *[]){__VA_ARGS__}, \
                  sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
void table_add_row(struct text_table *table, enum style style, const char *const *cells,
                   size_t count);
/* Adds a heading or a remark. If it is wrapped, each part keeps its indent. */
void table_line(struct text_table *table, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Prints the table and empties it; or dies. */
void table_print(struct text_table *table);

/* The width of the terminal on stdout, or 80. */
size_t table_screen_width(void);
/* For output that is not a table: adds `string`, escaped and in `style`. */
void table_add_styled(struct text *text, enum style style, const char *string);
/* For a string that is already escaped: adds it in `style`; tells how many columns it takes. */
void table_add_coloured(struct text *text, enum style style, const char *safe);
size_t table_width(const char *string, size_t length);
/* Writes `text` to stdout as it is; or dies. */
void table_write(const struct text *text);
