/* SPDX-License-Identifier: MIT */
#include "base/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* A fork inherits these, and must not use them. */
static struct {
    pid_t owner;
    void (*print)(const char *lines);
    void (*fail)(const struct error *error);
    void (*cleanup)(void);
} hooks;

/* A text that does not fit keeps its end too, which is where the cause is. */
static void store(char field[ERROR_TEXT_SIZE], const char *text)
{
    size_t length = strlen(text);
    int half = ERROR_TEXT_SIZE / 2 - 2;

    if (length < ERROR_TEXT_SIZE)
        memcpy(field, text, length + 1);
    else
        snprintf(field, ERROR_TEXT_SIZE, "%.*s...%s", half, text, text + length - half);
}

/* Declares `name`, the caller's variable arguments formatted by `format`. */
#define FORMATTED(name, format) \
    autotext struct text name = {0}; \
    va_list args; \
    va_start(args, format); \
    text_vprintf(&(name), format, args); \
    va_end(args)

static struct error with_errno(struct text *what, int cause)
{
    struct error error = {0};

    if (cause)
        text_printf(what, ": %s", strerror(cause));
    store(error.what, text_string(what));
    return error;
}

static size_t count_breaks(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* A line break that an argument brought in must not start a line of ours. */
static void set_fix(struct error *error, const char *format, const struct text *fix)
{
    autofree char *escaped = string_escaped(text_string(fix));

    store(error->fix,
          count_breaks(format) == count_breaks(text_string(fix)) ? text_string(fix) : escaped);
}

struct error error_of(const char *format, ...)
{
    FORMATTED(what, format);
    return with_errno(&what, 0);
}

bool error_set(struct error *error, const char *format, ...)
{
    FORMATTED(what, format);
    *error = with_errno(&what, 0);
    return false;
}

bool error_set_with_fix(struct error *error, struct error what, const char *fix, ...)
{
    FORMATTED(line, fix);
    set_fix(&what, fix, &line);
    *error = what;
    return false;
}

static struct error because(struct text *what, const struct error *cause)
{
    struct error error = *cause;

    text_printf(what, ": %s", cause->what);
    store(error.what, what->data);
    return error;
}

bool error_set_because(struct error *error, const struct error *cause, const char *format, ...)
{
    FORMATTED(what, format);
    *error = because(&what, cause);
    return false;
}

static void add_line(struct text *lines, const char *lead, const char *line)
{
    text_add(lines, lead);
    text_add_escaped(lines, line);
    text_add(lines, "\n");
}

void report_rows(struct error heading, const strings *rows)
{
    autotext struct text lines = {0};

    add_line(&lines, "agentjail: ", heading.what);
    vec_each (row, rows)
        add_line(&lines, "  ", *row);
    for (char *rest = heading.fix, *line; (line = strsep(&rest, "\n")) && *line;)
        add_line(&lines, line == heading.fix ? "  fix: " : "       ", line);
    if (hooks.print && hooks.owner == getpid())
        hooks.print(lines.data);
    else
        file_write_all(STDERR_FILENO, lines.data, lines.length);
}

void report_error(const struct error *error)
{
    report_rows(*error, &(strings){0});
}

void report(const char *format, ...)
{
    FORMATTED(what, format);
    report_rows(with_errno(&what, 0), &(strings){0});
}

void report_errno(const char *format, ...)
{
    int cause = errno;

    FORMATTED(what, format);
    report_rows(with_errno(&what, cause), &(strings){0});
}

void report_with_fix(struct error what, const char *fix, ...)
{
    FORMATTED(line, fix);
    set_fix(&what, fix, &line);
    report_error(&what);
}

void report_because(const struct error *cause, const char *format, ...)
{
    FORMATTED(what, format);
    report_rows(because(&what, cause), &(strings){0});
}

void die_error(const struct error *error)
{
    void (*cleanup)(void) = hooks.cleanup;

    if (hooks.fail && hooks.owner == getpid())
        hooks.fail(error);
    if (error)
        report_error(error);
    hooks.cleanup = NULL;
    if (cleanup && hooks.owner == getpid())
        cleanup();
    _exit(EXIT_FAILED);
}

void die(const char *format, ...)
{
    FORMATTED(what, format);
    struct error error = with_errno(&what, 0);
    die_error(&error);
}

void die_errno(const char *format, ...)
{
    int cause = errno;

    FORMATTED(what, format);
    struct error error = with_errno(&what, cause);
    die_error(&error);
}

void die_with_fix(struct error what, const char *fix, ...)
{
    FORMATTED(line, fix);
    set_fix(&what, fix, &line);
    die_error(&what);
}

void die_because(const struct error *cause, const char *format, ...)
{
    FORMATTED(what, format);
    struct error error = because(&what, cause);
    die_error(&error);
}

void die_quietly(void)
{
    die_error(NULL);
}

static _Noreturn void on_out_of_memory(void)
{
    static const struct error error = {.what = "out of memory"};

    die_error(&error);
}

static void own_hooks(void)
{
    hooks.owner = getpid();
    memory_on_exhaustion(on_out_of_memory);
}

void on_die(void (*cleanup)(void))
{
    own_hooks();
    hooks.cleanup = cleanup;
}

void report_divert(void (*print_lines)(const char *lines),
                   void (*fail_with)(const struct error *error))
{
    own_hooks();
    hooks.print = print_lines;
    hooks.fail = fail_with;
}
