/* SPDX-License-Identifier: MIT */
/*
 * The box could make the terminal send bytes, and the user may still be typing to it. So each
 * question drops the input that came before it, and only a whole line is an answer.
 */
#include "cli/held_offer.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "base/columns.h"
#include "plan/held_scope.h"
#include "review/held_commands.h"

enum {
    SETTLE_MS = 150, /* for the terminal's replies to the box's last queries */
    SHOW_LIMIT_MS = 60 * 1000,
    APPLY_LIMIT_MS = 60 * 60 * 1000,
};

static bool has_user(void)
{
    const char *ci = getenv("CI");
    struct termios modes;

    return !(ci && *ci) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
           tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &modes) == 0 &&
           modes.c_lflag & ICANON;
}

static bool confirms(const char *question, int limit_ms)
{
    char line[256] = "";

    tcdrain(STDOUT_FILENO);
    poll(NULL, 0, SETTLE_MS);
    if (!has_user() || tcflush(STDIN_FILENO, TCIFLUSH) < 0)
        return false;
    printf("%s [y/N] ", question);
    fflush(stdout);
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, limit_ms) <= 0 ||
        read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
        putchar('\n');
    /* Nothing that was meant for the question reaches the shell. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    return strcasecmp(line, "y\n") == 0 || strcasecmp(line, "yes\n") == 0;
}

void held_offer(const char *workspace)
{
    static struct held_set set;
    static const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t wanted;

    if (!has_user())
        return;
    /* The run is over, so Ctrl-C and Ctrl-Z act on this process again. SIGIO stays blocked. */
    sigemptyset(&wanted);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        sigaddset(&wanted, signals[i]);
    sigprocmask(SIG_UNBLOCK, &wanted, NULL);
    if (!confirms("Show the held changes?", SHOW_LIMIT_MS))
        return;
    held_set_open(&set, workspace);
    held_set_find(&set);
    /* A box that has a file mapped can write it without changing its times. */
    bool alone = held_store_is_alone(&set.store);
    held_set_print(&set);
    if (!alone)
        report_with_fix(error_of("another box of this workspace is running, and can change these"),
                        "end it, then `agentjail diff %s` and `agentjail apply %s`",
                        held_scope_words(), held_scope_words());
    else if (confirms("Apply them?", APPLY_LIMIT_MS)) {
        size_t count = set.items.count - held_set_apply(&set, false);

        stdout_line("applied %zu held %s", count, count == 1 ? "change" : "changes");
    }
    scan_close(&set.store.review.scanner);
}
