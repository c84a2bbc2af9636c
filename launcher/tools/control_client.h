/* SPDX-License-Identifier: MIT */
/* Finds running boxes by their control sockets, and talks to them. See proto/control_proto.h. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/report.h"
#include "base/text.h"
#include "tools/log/runs.h"

/* A connection to one run. */
struct control_client {
    const char *id;
    int fd;
    pid_t supervisor;  /* 0 if it is not known */
    int channel;       /* if positive, it goes with the next request */
    struct text input; /* received, and not yet taken */
};

/* The user's running boxes, oldest first. Only those of `workspace` have theirs filled in. */
run_records client_list(const char *workspace);
/* Connects to a run from client_list(). False, with errno, if it has ended or takes no more. */
bool client_connect(struct control_client *client, const char *id);
/* Connects to the box with this id or prefix; for NULL, the workspace's newest; or dies. */
struct control_client client_choose(const char *wanted);
void client_close(struct control_client *client);

/* Whether job control has stopped the run. It reads requests once it is resumed. */
bool client_is_suspended(const struct control_client *client);

bool client_send(const struct control_client *client, const char *verb, const char *argument);
/* Waits for more input. False, with errno 0 at the run's end, or ETIMEDOUT. */
bool client_receive(struct control_client *client, int milliseconds);
/* The next whole message, which the caller owns; or NULL. */
json_t *client_take(struct control_client *client);
/* Sends a request and waits until it has been carried out. The caller owns the reply; NULL on
 * failure. */
json_t *client_ask(struct control_client *client, const char *verb, const char *argument,
                   struct error *error);
/* The same, where the reply says nothing more. */
bool client_request(struct control_client *client, const char *verb, const char *argument,
                    struct error *error);

/* A message's field: "" or 0 if it has none. */
const char *client_string(const json_t *message, const char *key);
uint64_t client_number(const json_t *message, const char *key);
/* The command in a status, as one line of shell. The caller owns it. */
char *client_command(const json_t *status);
