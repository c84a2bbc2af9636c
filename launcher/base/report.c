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
    void (*fail)(const char *lines);
    void (*cleanup)(void);
} hooks;

bool error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error->text, sizeof(error->text), format, args);
    va_end(args);
    return false;
}

PRINTF_LIKE(2, 0) static char *compose(int cause, const char *format, va_list args)
{
    autotext struct text raw = {0};
    struct text line = {0};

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
    return text_take(&line);
}

static void print(const char *lines)
{
    if (hooks.print && hooks.owner == getpid())
        hooks.print(lines);
    else
        file_write_all(STDERR_FILENO, lines, strlen(lines));
}

static _Noreturn void fail(const char *lines)
{
    void (*cleanup)(void) = hooks.cleanup;

    if (hooks.fail && hooks.owner == getpid())
        hooks.fail(lines);
    if (lines)
        print(lines);
    hooks.cleanup = NULL;
    if (cleanup && hooks.owner == getpid())
        cleanup();
    _exit(EXIT_FAILED);
}

#define DELIVER(to, cause, format) \
    va_list args; \
    va_start(args, format); \
    autofree char *lines = compose(cause, format, args); \
    va_end(args); \
    to(lines)

void report(const char *format, ...)
{
    DELIVER(print, 0, format);
}

void report_errno(const char *format, ...)
{
    DELIVER(print, errno, format);
}

void die(const char *format, ...)
{
    DELIVER(fail, 0, format);
}

void die_errno(const char *format, ...)
{
    DELIVER(fail, errno, format);
}

void die_quietly(void)
{
    fail(NULL);
}

void die_out_of_memory(void)
{
    fail("agentjail: out of memory\n");
}

void on_die(void (*cleanup)(void))
{
    hooks.owner = getpid();
    hooks.cleanup = cleanup;
}

void report_divert(void (*print_lines)(const char *lines), void (*fail_with)(const char *lines))
{
    hooks.owner = getpid();
    hooks.print = print_lines;
    hooks.fail = fail_with;
}
