#include "base/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

struct die_handler {
    void (*run)(void);
    pid_t owner;
};

static VEC(struct die_handler) handlers;

bool error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
    return false;
}

PRINTF_LIKE(2, 0) static void print(int cause, const char *format, va_list args)
{
    autotext struct text raw = {0};
    autotext struct text line = {0};

    text_vprintf(&raw, format, args);
    if (cause)
        text_printf(&raw, ": %s", strerror(cause));

    text_add(&line, "agentjail: ");
    char *rest = raw.data;
    for (char *end; (end = strstr(rest, "\n  ")); rest = end + 1) {
        *end = '\0';
        text_add_escaped(&line, rest);
        text_add(&line, "\n");
    }
    text_add_escaped(&line, rest);
    text_add(&line, "\n");
    file_write_all(STDERR_FILENO, line.data, line.length);
}

#define PRINT(cause, format) \
    do { \
        va_list args; \
        va_start(args, format); \
        print(cause, format, args); \
        va_end(args); \
    } while (0)

void report(const char *format, ...)
{
    PRINT(0, format);
}

void report_errno(const char *format, ...)
{
    PRINT(errno, format);
}

void die_quietly(void)
{
    /* A child may share this list with its parent, whose handlers lie beneath its own. */
    while (handlers.count > 0 && handlers.items[handlers.count - 1].owner == getpid())
        handlers.items[--handlers.count].run();
    _exit(EXIT_FAILED);
}

void die(const char *format, ...)
{
    PRINT(0, format);
    die_quietly();
}

void die_errno(const char *format, ...)
{
    PRINT(errno, format);
    die_quietly();
}

void on_die(void (*handler)(void))
{
    vec_push(&handlers, (struct die_handler){handler, getpid()});
}
