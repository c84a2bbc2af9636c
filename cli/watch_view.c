/* SPDX-License-Identifier: MIT */
#include "cli/watch_view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/columns.h"
#include "base/loop.h"
#include "host/places.h"
#include "tools/control_client.h"

enum {
    KEPT_EVENTS = 256,
    FIGURES_WIDTH = 41,
    NARROWEST_HOST = 16,
    WIDEST_HOST = 60,
};

struct screen_row {
    enum style style;
    char *text;
};

typedef VEC(struct screen_row) rows;

struct view view_new(const char *run)
{
    return (struct view){
        .run = run, .totals = json_object(), .events = json_array(), .questions = json_array()};
}

static bool is_event(const json_t *message, const char *event)
{
    return string_equal(client_string(message, "event"), event);
}

static bool is_question(const json_t *message)
{
    return is_event(message, "held") || is_event(message, "missed");
}

bool view_is_held(const json_t *question)
{
    return is_event(question, "held");
}

static void drop_question(struct view *view, uint64_t id)
{
    for (size_t i = json_array_size(view->questions); i-- > 0;)
        if (client_number(json_array_get(view->questions, i), "id") == id)
            json_array_remove(view->questions, i);
}

void view_take(struct view *view, json_t *message)
{
    if (!view->status) {
        view->status = json_incref(message);
    } else if (is_event(message, "totals")) {
        json_object_set(view->totals, client_string(message, "host"), message);
    } else if (is_event(message, "settled")) {
        drop_question(view, client_number(message, "id"));
    } else if (is_question(message)) {
        uint64_t due = loop_now() + client_number(message, "milliseconds");
        json_object_set_new(message, "due", json_integer((json_int_t)due));
        json_array_append(view->questions, message);
    } else {
        json_array_append(view->events, message);
        if (json_array_size(view->events) > KEPT_EVENTS)
            json_array_remove(view->events, 0);
    }
}

const json_t *view_question(const struct view *view)
{
    for (size_t i = 0; i < json_array_size(view->questions); i++)
        if (view_is_held(json_array_get(view->questions, i)))
            return json_array_get(view->questions, i);
    return json_array_get(view->questions, 0);
}

/* Escapes all but printable ASCII, so that one byte takes one column. */
static char *printable(const char *string)
{
    struct text safe = {0};

    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        text_printf(&safe, *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x", *at);
    return text_take(&safe);
}

/* The end of a name says whose it is, so a long one loses its start; a request loses its end. */
static char *shortened(const char *subject, size_t width)
{
    autofree char *safe = printable(subject);
    size_t length = strlen(safe);

    if (length <= width)
        return take_memory(&safe);
    if (strchr(safe, '/'))
        return xasprintf("%.*s...", (int)width - 3, safe);
    return xasprintf("...%s", safe + length - (width - 3));
}

PRINTF_LIKE(3, 4) static void add_row(rows *list, enum style style, const char *format, ...)
{
    autotext struct text line = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    vec_push(list, (struct screen_row){style, printable(text_string(&line))});
}

static void add_wrapped(rows *list, enum style style, const char *string, size_t width)
{
    autofree char *safe = printable(string);

    for (const char *at = safe; *at;) {
        size_t length = strnlen(at, width);
        const char *space = at[length] ? memrchr(at, ' ', length + 1) : NULL;

        length = space && space > at ? (size_t)(space - at) : length;
        add_row(list, style, "%.*s", (int)length, at);
        at += length + (at[length] == ' ');
    }
}

static void free_rows(rows *list)
{
    vec_each (row, list)
        free(row->text);
    free(list->items);
}

struct figure {
    char text[24];
};

static struct figure size_of(uint64_t bytes)
{
    struct figure figure;
    const char *unit = "KMGTPE";
    double amount = (double)bytes / 1024;

    for (; amount >= 1000 && unit[1]; unit++)
        amount /= 1024;
    if (bytes < 1000)
        snprintf(figure.text, sizeof(figure.text), "%" PRIu64, bytes);
    else
        snprintf(figure.text, sizeof(figure.text), "%.*f%c", amount < 10, amount, *unit);
    return figure;
}

static struct time_text time_of(const json_t *message)
{
    return runs_format_time(runs_parse_time(client_string(message, "time")));
}

static uint64_t attempts_of(const json_t *totals)
{
    return client_number(totals, "allowed") + client_number(totals, "refused");
}

static int busiest_first(const void *first, const void *second)
{
    const json_t *a = *(const json_t *const *)first;
    const json_t *b = *(const json_t *const *)second;

    if (attempts_of(a) != attempts_of(b))
        return attempts_of(a) > attempts_of(b) ? -1 : 1;
    return strcmp(client_string(a, "host"), client_string(b, "host"));
}

/* Adds at most `most` rows, the heading included. */
static void add_totals(const struct view *view, rows *list, size_t width, size_t most)
{
    size_t room = width > FIGURES_WIDTH + NARROWEST_HOST ? width - FIGURES_WIDTH : NARROWEST_HOST;
    int host_width = room < WIDEST_HOST ? (int)room : WIDEST_HOST;
    VEC(const json_t *) hosts = {0};

    for (void *at = json_object_iter(view->totals); at;
         at = json_object_iter_next(view->totals, at))
        vec_push(&hosts, json_object_iter_value(at));
    if (hosts.count > 1)
        qsort((void *)hosts.items, hosts.count, sizeof(const json_t *), busiest_first);
    size_t shown = hosts.count < most ? hosts.count : most - 2;

    add_row(list, STYLE_HEADING, "%-*s %8s %8s %5s %6s %9s", host_width, "HOST", "ALLOWED",
            "REFUSED", "OPEN", "SENT", "RECEIVED");
    for (size_t i = 0; i < shown; i++) {
        const json_t *totals = hosts.items[i];
        autofree char *host = shortened(client_string(totals, "host"), (size_t)host_width);

        add_row(list, client_number(totals, "allowed") ? STYLE_PLAIN : STYLE_BAD,
                "%-*s %8" PRIu64 " %8" PRIu64 " %5" PRIu64 " %6s %9s", host_width, host,
                client_number(totals, "allowed"), client_number(totals, "refused"),
                client_number(totals, "open"), size_of(client_number(totals, "bytes_out")).text,
                size_of(client_number(totals, "bytes_in")).text);
    }
    if (shown < hosts.count)
        add_row(list, STYLE_FAINT, "and %zu more", hosts.count - shown);
    free((void *)hosts.items);
}

static void add_event(rows *list, const json_t *event, size_t subject_width)
{
    autofree char *subject = shortened(client_string(event, "subject"), subject_width);
    const char *detail = client_string(event, "detail");
    enum style style = is_event(event, "allowed")   ? STYLE_GOOD
                       : is_event(event, "refused") ? STYLE_BAD
                                                    : STYLE_WARNING;

    add_row(list, style, "%s  %-7s  %s%s%s", time_of(event).clock, client_string(event, "event"),
            subject, *detail ? "  " : "", detail);
}

/* The name in a question is never cut. */
static void add_prompt(const struct view *view, rows *list, size_t width)
{
    const json_t *question = view_question(view);
    autotext struct text line = {0};

    add_wrapped(list, STYLE_PLAIN, view->notice, width);
    if (!question) {
        bool asks = json_is_true(json_object_get(view->status, "ask"));
        add_row(list, STYLE_FAINT, "[q] quit%s", asks ? "    No connection is held." : "");
        return;
    }
    uint64_t due = client_number(question, "due");
    uint64_t now = loop_now();
    size_t others = json_array_size(view->questions) - 1;

    text_printf(&line, "Allow %s?  ", client_string(question, "subject"));
    if (view_is_held(question))
        text_printf(&line, "Held for %" PRIu64 " s more.",
                    due > now ? (due - now + 999) / 1000 : 0);
    else
        text_add(&line, "It was refused, but may be tried again.");
    if (others > 0)
        text_printf(&line, " %zu more waiting.", others);
    add_wrapped(list, STYLE_WARNING, line.data, width);
    const char *keys = "[o] once  [r] for this run  [a] always for this project  [n] no  [q] quit";
    add_wrapped(list, STYLE_HEADING, view_is_held(question) ? keys : strstr(keys, "[r]"), width);
}

static void add_title(const struct view *view, rows *list)
{
    if (!view->status) {
        add_row(list, STYLE_HEADING, "%s  waiting for the run, which may be suspended", view->run);
        return;
    }
    autofree char *place = places_abbreviate(client_string(view->status, "workspace"), NULL);
    autofree char *command = client_command(view->status);
    add_row(list, STYLE_HEADING, "%s  %s  %s", view->run, place, command);
}

static void paint(struct text *out, const struct screen_row *row, size_t width)
{
    autofree char *cut = xstrndup(row->text, strnlen(row->text, width));

    if (row->text[strlen(cut)] && width > 3)
        memset(cut + width - 3, '.', 3);
    text_add_styled(out, row->style, cut);
}

void view_draw(const struct view *view, struct text *out, size_t width, size_t height)
{
    __attribute__((cleanup(free_rows))) rows top = {0};
    __attribute__((cleanup(free_rows))) rows bottom = {0};
    size_t events = json_array_size(view->events);

    add_prompt(view, &bottom, width);
    size_t room = height > bottom.count ? height - bottom.count : 0;
    add_title(view, &top);
    if (room >= 8) {
        add_row(&top, STYLE_PLAIN, "%s", "");
        add_totals(view, &top, width, room / 2 - 1);
        add_row(&top, STYLE_PLAIN, "%s", "");
    }
    size_t fitting = room > top.count + 1 ? room - top.count - 1 : 0;
    for (size_t i = events > fitting ? events - fitting : 0; i < events; i++)
        add_event(&top, json_array_get(view->events, i), width > 60 ? width - 41 : 20);

    for (size_t line = 0; line < height; line++) {
        text_printf(out, "\033[%zu;1H\033[K", line + 1);
        if (line >= room)
            paint(out, &bottom.items[bottom.count - (height - line)], width);
        else if (line < top.count)
            paint(out, &top.items[line], width);
    }
}

static void add_plainly(rows *list, struct text *out)
{
    vec_each (row, list) {
        text_add_styled(out, row->style, row->text);
        text_add(out, "\n");
    }
    free_rows(list);
}

void view_add_line(const struct view *view, const json_t *message, struct text *out)
{
    rows list = {0};

    if (message == view->status) {
        add_title(view, &list);
    } else if (is_question(message)) {
        autotext struct text rule = {0};
        text_add_shell(&rule, client_string(message, "rule"));
        add_row(&list, STYLE_WARNING, "%s  %-7s  %s  to allow it: agentjail allow %s %s",
                time_of(message).clock, client_string(message, "event"),
                client_string(message, "subject"), rule.data, view->run);
    } else if (json_object_get(message, "subject")) {
        add_event(&list, message, SIZE_MAX);
    }
    add_plainly(&list, out);
}

void view_add_totals(const struct view *view, struct text *out, size_t width)
{
    rows list = {0};

    if (json_object_size(view->totals) > 0)
        add_totals(view, &list, width, SIZE_MAX);
    add_plainly(&list, out);
}
