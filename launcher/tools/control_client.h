/* Finding running boxes by their control sockets, and talking to them. See supervisor/control.h. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/report.h"
#include "base/text.h"
#include "tools/log/runs.h"

/* A connection to one run. */
struct live {
    const char *id;
    int fd;
    pid_t supervisor;  /* 0 if it is not known */
    struct text input; /* received, and not yet taken */
};

/* The user's running boxes, oldest first. Only those of `workspace` have theirs filled in. */
run_records live_list(const char *workspace);
/* Connects to a run from live_list(). False, with errno, if it has ended or takes no more. */
bool live_connect(struct live *live, const char *id);
/* Connects to the box with this id or prefix; for NULL, the workspace's newest; or dies. */
struct live live_choose(const char *wanted);
void live_close(struct live *live);

/* Whether job control has stopped the run. It reads requests once it is resumed. */
bool live_is_suspended(const struct live *live);

bool live_send(const struct live *live, const char *verb, const char *argument);
/* Waits for more input. False, with errno 0 at the run's end, or ETIMEDOUT. */
bool live_receive(struct live *live, int milliseconds);
/* The next whole message, which the caller owns; or NULL. */
json_t *live_take(struct live *live);
/* Sends a request and waits for the reply, which the caller owns. NULL if it failed. */
json_t *live_request(struct live *live, const char *verb, const char *argument,
                     struct error *error);

/* A message's field: "" or 0 if it has none. */
const char *live_string(const json_t *message, const char *key);
uint64_t live_number(const json_t *message, const char *key);
/* The command in a status, as one line of shell. The caller owns it. */
char *live_command(const json_t *status);
