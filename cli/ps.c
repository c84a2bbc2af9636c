/* agentjail ps */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/loop.h"
#include "cli/commands.h"
#include "tools/control_client.h"
#include "host/places.h"
#include "plan/session.h"

enum {
    /* For all the runs together. A run that works answers within milliseconds. */
    ANSWER_MS = 1000,
    SHORTEST_COMMAND = 12,
    /* All but the workspace and the command, at its widest. */
    FIXED_WIDTH = 12 + 2 + 4 + 2 + 9 + 2 + 2,
};

/* For a run that cannot speak for itself. */
static json_t *recorded_status(const char *id)
{
    run_records records = runs_list(id);
    json_t *status = json_pack("{ss}", "run", id);

    vec_each (record, &records) {
        json_object_set_new(status, "workspace", json_string(record->workspace));
        json_object_set_new(status, "log", json_string(record->log));
        free((void *)record->id);
        free((void *)record->workspace);
        free((void *)record->log);
    }
    free(records.items);
    return status;
}

/* A request for one run's status. All are sent before any answer is awaited. */
struct inquiry {
    struct live live;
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

    if (!live_connect(&inquiry.live, id))
        inquiry.state = errno == EAGAIN ? SILENT : GONE;
    else if (live_is_suspended(&inquiry.live))
        inquiry.state = SUSPENDED;
    else if (live_send(&inquiry.live, "status", ""))
        inquiry.state = ASKED;
    return inquiry;
}

static json_t *await_answer(struct inquiry *inquiry, uint64_t deadline)
{
    json_t *status = NULL;

    while (inquiry->state == ASKED && !(status = live_take(&inquiry->live))) {
        uint64_t now = loop_now();

        if (!live_receive(&inquiry->live, now < deadline ? (int)(deadline - now) : 0))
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

    live_close(&inquiry->live);
    if (inquiry->state == GONE)
        return NULL;

    time_t seconds = (time_t)(run->started / 1000);
    char started[32] = "";
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", &parts);
    status = status ? status : recorded_status(run->id);
    json_object_set_new(status, "state", json_string(states[inquiry->state]));
    json_object_set_new(status, "started", json_string(started));
    json_object_set_new(status, "pid", json_integer(inquiry->live.supervisor));
    return status;
}

static char *age_of(const json_t *status)
{
    uint64_t started = runs_parse_time(live_string(status, "started")) / 1000;
    uint64_t now = (uint64_t)time(NULL);
    uint64_t age = now > started ? now - started : 0;

    if (age < 120)
        return xasprintf("%" PRIu64 "s", age);
    if (age < 7200)
        return xasprintf("%" PRIu64 "m", age / 60);
    return age < 172800 ? xasprintf("%" PRIu64 "h", age / 3600)
                        : xasprintf("%" PRIu64 "d", age / 86400);
}

static char *place_of(const json_t *status)
{
    const char *workspace = live_string(status, "workspace");

    return *workspace ? places_abbreviate(workspace, NULL) : xstrdup("?");
}

/* On a terminal, a long command is cut so that each box keeps to one line. */
static size_t room_for_command(const json_t *boxes)
{
    size_t widest = strlen("WORKSPACE");

    if (!isatty(STDOUT_FILENO))
        return SIZE_MAX;
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        autofree char *place = place_of(json_array_get(boxes, i));
        widest = strlen(place) > widest ? strlen(place) : widest;
    }
    size_t used = FIXED_WIDTH + widest;
    size_t width = stdout_width();
    return used + SHORTEST_COMMAND > width ? SHORTEST_COMMAND : width - used;
}

static void print_table(const json_t *boxes)
{
    struct columns table = {0};
    size_t room = room_for_command(boxes);

    columns_row(&table, STYLE_HEADING, "RUN", "UP", "STATE", "WORKSPACE", "COMMAND");
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        const json_t *status = json_array_get(boxes, i);
        uint64_t held = live_number(status, "held");
        autofree char *age = age_of(status);
        autofree char *waiting = xasprintf("%" PRIu64 " held", held);
        autofree char *place = place_of(status);
        autofree char *command = live_command(status);

        if (strlen(command) > room) {
            size_t end = room - strlen("...");
            while (end > 0 && (command[end] & 0xc0) == 0x80)
                end--;
            memcpy(command + end, "...", sizeof("..."));
        }
        columns_row(&table, held ? STYLE_WARNING : STYLE_PLAIN, live_string(status, "run"), age,
                    held ? waiting : live_string(status, "state"), place, command);
    }
    columns_print(&table);
}

static void print_json(const json_t *boxes)
{
    autofree char *dump = json_dumps(boxes, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    autotext struct text out = {0};

    if (!dump)
        die("cannot write the list as JSON");
    text_printf(&out, "%s\n", dump);
    stdout_write(&out);
}

int command_ps(const struct args *args)
{
    static run_records running;
    json_t *boxes = json_array();

    running = live_list(session_enter());
    autofree struct inquiry *inquiries = xcalloc(running.count, sizeof(*inquiries));
    for (size_t i = 0; i < running.count; i++)
        inquiries[i] = inquire(running.items[i].id);
    uint64_t deadline = loop_now() + ANSWER_MS;
    for (size_t i = 0; i < running.count; i++)
        json_array_append_new(boxes, status_of(&running.items[i], &inquiries[i], deadline));
    if (args->json)
        print_json(boxes);
    else
        print_table(boxes);
    json_decref(boxes);
    return 0;
}
