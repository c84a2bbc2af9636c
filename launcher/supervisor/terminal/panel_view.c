/* SPDX-License-Identifier: MIT */
/* Each row is placed absolutely and nothing scrolls, so the box's margins and wrapping can stay. */
#include "supervisor/terminal/panel_view.h"

#include <string.h>

enum {
    MOST_LISTED = 6,
    MOST_MESSAGE_ROWS = 4,
    ROWS_PER_LISTED = 4,
    NARROWEST = 8,
};

/* How many bytes of an escaped line fit. Outside ASCII a character may take two columns. */
static size_t fitting(const char *line, size_t columns)
{
    size_t length = 0;

    for (size_t used = 0; line[length]; length++) {
        unsigned char byte = (unsigned char)line[length];

        used += byte < 0x80 ? 1 : byte >= 0xc0 ? 2 : 0;
        if (used > columns)
            break;
    }
    return length;
}

static void wrap_line(const char *line, size_t columns, strings *rows)
{
    do {
        size_t length = fitting(line, columns);
        const char *blank = line[length] ? memrchr(line, ' ', length) : NULL;

        if (blank && blank > line && blank[-1] == ']') /* a key stays with its label */
            blank = memrchr(line, ' ', (size_t)(blank - line));
        if (blank && (size_t)(blank - line) > length / 2)
            length = (size_t)(blank - line) + 1;
        vec_push(rows, xstrndup(line, length));
        line += length;
    } while (*line);
}

static void wrap(const char *text, size_t columns, strings *rows)
{
    autofree char *copy = xstrdup(text ?: "");

    for (char *rest = copy, *line; rest && *rest && (line = strsep(&rest, "\n"));) {
        autotext struct text safe = {0};

        for (const char *piece; (piece = strsep(&line, "\t"));) {
            text_add_escaped(&safe, piece);
            text_add(&safe, line ? "    " : "");
        }
        wrap_line(text_string(&safe), columns, rows);
    }
}

static void put_row(struct text *out, size_t row, const char *safe)
{
    text_printf(out, "\033[%zuH%s", row + 1, safe);
}

static void put_cut(struct text *out, size_t row, const char *mark, const char *string,
                    size_t columns)
{
    autofree char *safe = string_escaped(string);
    bool fits = !safe[fitting(safe, columns - strlen(mark))];
    size_t length = fits ? strlen(safe) : fitting(safe, columns - strlen(mark) - strlen("..."));

    put_row(out, row, mark);
    text_printf(out, "%.*s%s", (int)length, safe, fits ? "" : "...");
}

/* Returns the first row after the list, which leaves `below` rows free. */
static size_t put_list(const struct panel_view *view, struct text *out, size_t columns,
                       size_t below)
{
    size_t room = view->rows / ROWS_PER_LISTED;
    size_t row = 2;

    while (room > 0 && row + room + 1 + below > view->rows)
        room--;
    room = room < MOST_LISTED ? room : MOST_LISTED;
    if (view->count < 2 || room < 2)
        return row;
    for (size_t i = view->selected / room * room; i < view->count && row < room + 2; i++)
        put_cut(out, row++, i == view->selected ? "> " : "  ", view->titles[i], columns);
    return row + 1;
}

bool panel_view_draw(struct panel_view *view, struct text *out)
{
    size_t columns = view->columns > NARROWEST ? view->columns - 1 : NARROWEST;
    autofree char *heading = view->count > 1 ? xasprintf("%zu of %zu  %s", view->selected + 1,
                                                         view->count, view->heading)
                                             : xstrdup(view->heading);
    autostrings strings body = {0};
    autostrings strings message = {0};
    autostrings strings keys = {0};

    text_add(out, "\033[H\033[2J\033[7m");
    put_cut(out, 0, "", heading, columns);
    text_add(out, "\033[0m");

    autofree char *title =
        string_escaped(view->count ? view->titles[view->selected] : "Nothing is left to answer.");
    wrap_line(title, columns, &body);
    wrap(view->text, columns, &body);
    wrap(view->message, columns, &message);
    wrap(view->choices ?: " ", columns, &keys);
    size_t hidden = view->hides_choices ? keys.count : 0;
    wrap(view->count > 1 ? "[up/down] choose  [N] no to all  [q] back to the command"
                         : "[q] back to the command",
         columns, &keys);
    size_t message_rows = message.count < MOST_MESSAGE_ROWS ? message.count : MOST_MESSAGE_ROWS;
    size_t footer = 1 + message_rows + keys.count;
    size_t row = put_list(view, out, columns, footer + 1);
    size_t taken = row + footer;
    size_t room = view->rows > taken ? view->rows - taken : 1;
    size_t last_page = (body.count - 1) / room;

    view->page = view->page < last_page ? view->page : last_page;
    for (size_t i = view->page * room; i < body.count && i < (view->page + 1) * room; i++)
        put_row(out, row++, body.items[i]);
    row++;
    if (view->page < last_page) {
        put_cut(out, row++, "", "[space] more  [b] back  [G] the end, to answer", columns);
        put_cut(out, row, "", "[q] back to the command", columns);
        return false;
    }
    for (size_t i = 0; i < keys.count; i++)
        put_row(out, row++, i < hidden ? "" : keys.items[i]);
    for (size_t i = 0; i < message_rows; i++)
        put_row(out, row++, message.items[i]);
    return true;
}
