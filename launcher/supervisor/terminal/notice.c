/* SPDX-License-Identifier: MIT */
#include "supervisor/terminal/notice.h"

#include <stdlib.h>
#include <string.h>

#include "base/loop.h"
#include "base/report.h"
#include "supervisor/egress/desktop.h"
#include "supervisor/ending.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    FIRST_GAP_MS = 1000,
    GAP_FACTOR = 4,
    LONGEST_GAP_MS = 64000,
    LONGEST_TEXT = 300,
};

static struct {
    char *what, *advice; /* of the latest */
    size_t count;
} due;
static uint64_t gap_ms = FIRST_GAP_MS;

static void show(const char *message)
{
    autofree char *safe = NULL;
    autofree char *sequence = NULL;

    if (pty_relay_shows_lines()) {
        pty_relay_interject("\a");
        report("%s", message);
        return;
    }
    /* A terminal could take a byte outside ASCII for a control, and the desktop "<" for markup. */
    safe = string_escaped(message);
    for (char *at = safe; *at; at++)
        if ((unsigned char)*at >= 0x80 || strchr("<>&", *at))
            *at = '?';
    /* OSC 9 is a notification. It crosses ssh, and a terminal that does not know it ignores it. */
    bool is_local = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
    sequence = is_local && desktop_notify("agentjail", safe)
                   ? xstrdup("\a")
                   : xasprintf("\033]9;agentjail: %s\033\\\a", safe);
    pty_relay_interject(sequence);
}

static void on_gap_over(struct timer *timer)
{
    if (due.count == 0 || ending_phase() != RUN_RUNNING) {
        gap_ms = FIRST_GAP_MS;
        return;
    }
    autofree char *more = due.count > 1 ? xasprintf(", and %zu more", due.count - 1) : NULL;
    autofree char *message = xasprintf("%.*s%s%s%s", LONGEST_TEXT, due.what, more ?: "",
                                       *due.advice ? "; " : "", due.advice);

    notice_cancel();
    show(message);
    loop_after(timer, gap_ms);
    if (gap_ms < LONGEST_GAP_MS)
        gap_ms *= GAP_FACTOR;
}

void notice_give(const char *what, const char *advice)
{
    static struct timer gap = {.fire = on_gap_over};

    release_memory(&due.what);
    release_memory(&due.advice);
    due.what = xstrdup(what);
    due.advice = xstrdup(advice);
    due.count++;
    if (!gap.next)
        loop_after(&gap, 0);
}

void notice_cancel(void)
{
    due.count = 0;
}
