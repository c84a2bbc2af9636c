/* The standard programs that attest leans on, so that a start need load no library for it. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

struct tool {
    const char *name;
    pid_t pid;
    int input;
    int output;
    int errors;
};

/* Starts argv[0], which is never taken from the workspace; or dies. */
struct tool tool_start(const char *const *argv);
/* A tool that has stopped reading shows that in its status. */
void tool_feed(const struct tool *tool, const char *bytes, size_t length);
/* Waits for it, and adds what it printed to `said`: its errors, if it failed. */
bool tool_finish(struct tool *tool, struct text *said);
