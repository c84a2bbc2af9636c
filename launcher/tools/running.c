/* SPDX-License-Identifier: MIT */
#include "tools/running.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/path.h"
#include "plan/session.h"
#include "policy/apply.h"
#include "policy/options.h"
#include "policy/values.h"
#include "proto/control_proto.h"
#include "proto/fdpass.h"
#include "tools/control_client.h"
#include "tools/jsontext.h"

enum {
    /* All runs share this time to send their status. A healthy one takes milliseconds. */
    ANSWER_MS = 1000,
    STOP_MS = 60000,
    LOGGED_COMMAND_BYTES = CONTROL_MAX_REQUEST / 2,
};

/* The history supplies what is known of a run that does not answer. */
static json_t *recorded_status(const char *id)
{
    run_records records = runs_list(id);
    json_t *status = json_pack("{ss}", "run", id);

    vec_each (record, &records) {
        json_object_set_new(status, "workspace", jsontext_string(record->workspace));
        json_object_set_new(status, "log", jsontext_string(record->log));
        free((void *)record->id);
        free((void *)record->workspace);
        free((void *)record->log);
    }
    free(records.items);
    return status;
}

/* A request for one run's status. All are sent before any answer is awaited. */
struct inquiry {
    struct control_client client;
    enum {
        GONE,
        ASKED,
        SUSPENDED,
        SILENT
    } state;
};

static struct inquiry inquire(const char *id)
{
    struct inquiry inquiry = {.state = GONE};

    if (!client_connect(&inquiry.client, id))
        inquiry.state = errno == EAGAIN ? SILENT : GONE;
    else if (client_is_suspended(&inquiry.client))
        inquiry.state = SUSPENDED;
    else if (client_send(&inquiry.client, "status", ""))
        inquiry.state = ASKED;
    return inquiry;
}

static json_t *await_answer(struct inquiry *inquiry, uint64_t deadline)
{
    json_t *status = NULL;

    while (inquiry->state == ASKED && !(status = client_take(&inquiry->client))) {
        uint64_t now = loop_now();

        if (!client_receive(&inquiry->client, now < deadline ? (int)(deadline - now) : 0))
            inquiry->state = errno == ETIMEDOUT ? SILENT : GONE;
    }
    return status;
}

/* NULL if the run has ended meanwhile. */
static json_t *status_of(const struct run_record *run, struct inquiry *inquiry, uint64_t deadline)
{
    static const char *const states[] = {
        [ASKED] = "running", [SUSPENDED] = "suspended", [SILENT] = "silent"};
    json_t *status = await_answer(inquiry, deadline);

    client_close(&inquiry->client);
    if (inquiry->state == GONE)
        return NULL;

    status = status ? status : recorded_status(run->id);
    json_object_set_new(status, "state", json_string(states[inquiry->state]));
    json_object_set_new(status, "started", json_string(runs_format_time(run->started).utc));
    json_object_set_new(status, "pid", json_integer(inquiry->client.supervisor));
    return status;
}

json_t *running_list(void)
{
    static run_records running;
    json_t *boxes = json_array();

    running = client_list(session_enter());
    autofree struct inquiry *inquiries = xcalloc(running.count, sizeof(*inquiries));
    for (size_t i = 0; i < running.count; i++)
        inquiries[i] = inquire(running.items[i].id);
    uint64_t deadline = loop_now() + ANSWER_MS;
    for (size_t i = 0; i < running.count; i++)
        json_array_append_new(boxes, status_of(&running.items[i], &inquiries[i], deadline));
    return boxes;
}

static void request_or_die(struct control_client *client, const char *verb, const char *argument)
{
    struct error error;

    if (!client_request(client, verb, argument, &error))
        die_error(&error);
}

const char *running_stop(const char *run)
{
    __attribute__((cleanup(client_close))) struct control_client client = client_choose(run);

    if (client_is_suspended(&client))
        kill(client.supervisor, SIGCONT);
    request_or_die(&client, "stop", "");
    while (client_receive(&client, STOP_MS))
        text_clear(&client.input);
    if (errno == ETIMEDOUT)
        die_with_fix(error_of("the run %s has not ended after a minute", client.id),
                     "kill -KILL %d", client.supervisor);
    return client.id;
}

/* The client checks the rules too, since a suspended run cannot report a mistake. */
static void check_rules(const char *option, const char *rules)
{
    static struct policy trial;
    struct error error;

    if (strlen(option) + strlen(rules) + strlen(" \n") > CONTROL_MAX_REQUEST)
        die("the rules of one change may be about %d KiB long at most", CONTROL_MAX_REQUEST >> 10);
    if (strchr(rules, '\n'))
        die_with_fix(error_of("a rule is one line"), "join several rules with commas");
    trial.workspace = xstrdup(session_enter());
    trial.folder = trial.workspace;
    struct line line = {options_find(option), xstrdup(rules), xstrdup(option), LAYER_COMMAND_LINE};
    if (!policy_apply(&trial, line, &error))
        die_error(&error);
}

char *running_add_rules(const char *run, const char *option, const char *rules)
{
    if (run && strpbrk(run, ".:@*"))
        die_with_fix(error_of("\"%s\" is not a run's id: the rules must be one word", run),
                     "join rules with commas, and quote one that has a space");
    check_rules(option, rules);

    __attribute__((cleanup(client_close))) struct control_client client = client_choose(run);
    if (!client_is_suspended(&client)) {
        request_or_die(&client, option, rules);
        return xasprintf("Run %s now has: %s = %s", client.id, option, rules);
    }
    if (!client_send(&client, option, rules))
        die_errno("cannot reach the run %s", client.id);
    return xasprintf("Run %s is suspended. Once it is resumed: %s = %s", client.id, option, rules);
}

/* The caller needs the outcome, which a suspended run cannot give. */
static struct control_client choose_awake(const char *run)
{
    struct control_client client = client_choose(run);

    if (client_is_suspended(&client))
        die_with_fix(error_of("the run %s is suspended", client.id), "resume it with `fg`");
    return client;
}

char *running_publish(const char *run, const char *port)
{
    struct publication wanted;
    struct error error;

    if (!values_parse_publication(port, &wanted, &error))
        die_error(&error);
    autofree char *both = xasprintf("%u:%u", wanted.host_port, wanted.port);
    __attribute__((cleanup(client_close))) struct control_client client = choose_awake(run);
    request_or_die(&client, "publish", both);
    return xasprintf("Port %u of run %s is now at localhost:%u", wanted.port, client.id,
                     wanted.host_port);
}

strings running_share(const char *run, const char *path, bool writable)
{
    autofree char *absolute = path_absolute(path);
    strings said = {0};
    struct error error;

    if (strchr(absolute, '\n') || strlen(absolute) >= PATH_MAX)
        die("cannot share a path that has a line break, or is longer than %d bytes", PATH_MAX - 1);
    __attribute__((cleanup(client_close))) struct control_client client = choose_awake(run);
    json_t *reply = client_ask(&client, writable ? "share-rw" : "share", absolute, &error);
    if (!reply)
        die_error(&error);
    const char *place = client_string(reply, "place");
    const char *note = client_string(reply, "note");
    bool moved = !string_equal(place, absolute);

    vec_push(&said, xasprintf("Run %s can %s %s%s%s", client.id, writable ? "write" : "read",
                              absolute, moved ? ", at " : "", moved ? place : ""));
    if (*note)
        vec_push(&said, xstrdup(note));
    json_decref(reply);
    return said;
}

int running_open_channel(const char *run, char *const *command, bool *raw)
{
    autotext struct text line = {0};
    struct error error;
    int ends[2];

    for (; *command; command++) {
        text_add(&line, line.length > 0 ? " " : "");
        text_add_shell(&line, *command);
    }
    autofree char *escaped = string_escaped(line.length > 0 ? line.data : "$SHELL");
    autofree char *logged = xasprintf("%.*s%s", LOGGED_COMMAND_BYTES, escaped,
                                      strlen(escaped) > LOGGED_COMMAND_BYTES ? "..." : "");
    __attribute__((cleanup(client_close))) struct control_client client = choose_awake(run);
    fdpass_pair(ends);
    client.channel = ends[1];
    json_t *reply = client_ask(&client, "exec", logged, &error);
    if (!reply)
        die_error(&error);
    *raw = client_number(reply, "raw") != 0;
    json_decref(reply);
    close(ends[1]);
    return ends[0];
}
