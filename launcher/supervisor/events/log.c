/* SPDX-License-Identifier: MIT */
#include "supervisor/events/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/ids.h"
#include "plan/proc_plan.h"
#include "policy/history.h"
#include "policy/options.h"
#include "supervisor/events/logfile.h"
#include "supervisor/events/system_log.h"

enum {
    FORMAT = 1,
    RUN_DIGITS = 12,
    USUAL_LINE = 160,
    SECONDS_PER_DAY = 86400,
};

static struct logfile file = {.fd = -1};
static char run[RUN_DIGITS + 1];
static char *path;
static bool started;
static bool last_was_lost;
static const struct policy *failed;
static char *failure;

static bool open_file(const struct policy *policy, struct error *error)
{
    path = policy->log ? xstrdup(policy->log)
                       : xasprintf("%s/%s" HISTORY_LOG, history_folder(), log_run());
    return policy->log ? logfile_open(&file, policy, error) : logfile_create(&file, path, error);
}

void log_open(const struct policy *policy)
{
    struct error error;

    if (policy->syslog && !system_log_open())
        die_with_fix(
            error_of("--syslog: cannot reach the system's log at /dev/log: %s", strerror(errno)),
            "start journald or a syslog daemon; a container needs /dev/log mounted");
    if (!open_file(policy, &error))
        die_error(&error);
}

const char *log_run(void)
{
    uint64_t nonce;

    if (*run)
        return run;
    random_fill(&nonce, sizeof(nonce));
    snprintf(run, sizeof(run), "%0*" PRIx64, RUN_DIGITS, nonce >> (64 - 4 * RUN_DIGITS));
    return run;
}

const char *log_path(void)
{
    return path;
}

static bool is_leap(unsigned year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static unsigned days_in(unsigned year, unsigned month)
{
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return days[month] + (month == 1 && is_leap(year));
}

/* gmtime_r() would read the time zone's file, which a start has no time for. */
static void add_time(struct text *line, struct timespec now)
{
    unsigned year = 1970;
    unsigned month = 0;

    unsigned day = (unsigned)(now.tv_sec / SECONDS_PER_DAY);
    unsigned second = (unsigned)(now.tv_sec % SECONDS_PER_DAY);
    for (; day >= 365U + is_leap(year); year++)
        day -= 365U + is_leap(year);
    for (; day >= days_in(year, month); month++)
        day -= days_in(year, month);
    text_printf(line, "%04u-%02u-%02uT%02u:%02u:%02u.%03ldZ", year, month + 1, day + 1,
                second / 3600, second / 60 % 60, second % 60, now.tv_nsec / 1000000);
}

struct text log_begin(const char *name)
{
    static struct text stamp; /* a busy run begins many lines in one millisecond */
    static struct timespec stamped;
    struct text line = {0};
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    if (!stamp.data || now.tv_sec != stamped.tv_sec ||
        now.tv_nsec / 1000000 != stamped.tv_nsec / 1000000) {
        text_clear(&stamp);
        add_time(&stamp, stamped = now);
    }
    text_reserve(&line, USUAL_LINE);
    text_add(&line, "{\"time\":\"");
    text_add(&line, stamp.data);
    text_add(&line, "\"");
    field_string(&line, "run", run);
    field_string(&line, "event", name);
    return line;
}

void log_end(struct text *line)
{
    text_add(line, "}\n");
    system_log_add(line);
    last_was_lost = file.fd < 0 || !logfile_append(&file, line->data, line->length);
    text_free(line);
}

static struct text line_for(const struct event *event)
{
    struct text line = log_begin(event_name(event->kind));

    event_add_fields(event, &line);
    if (event->comm)
        field_number(&line, "pid", (uint64_t)event->pid);
    return line;
}

void log_add(const struct event *event)
{
    struct text line = line_for(event);

    log_end(&line);
}

static void write_gathered(struct timer *timer)
{
    (void)timer;
    spool_flush(&file.spool);
}

void log_gather(bool on)
{
    static struct timer end_of_turn = {.fire = write_gathered, .urgent = true};

    file.spool.gathering = on;
    if (!on && !spool_is_empty(&file.spool))
        loop_after(&end_of_turn, 0);
}

void log_commit(struct event *event, struct receipt *receipt)
{
    autotext struct text line = line_for(event);

    text_free(&event->fields);
    text_add(&line, "}\n");
    system_log_add(&line);
    logfile_commit(&file, line.data, line.length, receipt);
}

void log_sync(struct receipt *receipt)
{
    if (last_was_lost || spool_is_empty(&file.spool))
        receipt->done(receipt, !last_was_lost);
    else
        spool_commit(&file.spool, "", 0, receipt);
}

static void on_start_written(struct receipt *receipt, bool written)
{
    (void)receipt;
    if (!written)
        die("cannot write the log %s: %s", path, strerror(file.spool.lost_cause ?: ETIMEDOUT));
    started = true;
}

void log_start(const struct policy *policy, struct log_layers layers)
{
    static struct receipt receipt = {.done = on_start_written, .urgent = true};
    struct event event = {.kind = EVENT_START};
    struct text *fields = &event.fields;
    strings applied = {0};

    vec_each (line, &policy->lines) {
        char *text = line->layer == LAYER_BASE ? NULL : policy_line_text(line);
        if (text)
            vec_push(&applied, text);
    }
    vec_push(&applied, NULL);
    field_number(fields, "format", FORMAT);
    field_strings(fields, "command", policy->command);
    field_string(fields, "workspace", policy->workspace);
    field_string(fields, "profile", policy->profile);
    field_strings(fields, "policy", applied.items);
    strings_free(&applied);
    if (policy->audit)
        field_flag(fields, "audit", true);
    text_add(fields, ",\"layers\":{\"tier\":");
    text_add_json(fields, layers.tier);
    field_string(fields, "seccomp", layers.seccomp);
    field_flag(fields, "bpf", layers.bpf);
    field_flag(fields, "landlock", layers.landlock);
    text_add(fields, policy->proc == PROC_HOST ? ",\"proc\":\"host\"}" : "}");
    if (policy->proc == PROC_HOST)
        field_string(fields, "weaker", "--proc host: " PROC_HOST_RISK);
    log_commit(&event, &receipt);
    while (!started)
        loop_turn_urgent(-1, 0, -1);
}

void log_note_failure(const struct policy *policy, const struct error *error)
{
    static char elsewhere[] = "a helper failed, and said why on stderr";
    static struct error first;

    if (failure)
        return;
    if (error)
        first = *error;
    failure = error ? first.what : elsewhere;
    failed = policy;
}

/*
 * A policy that did not load cannot say which words of the command are secrets, so none is logged.
 */
static bool begin_failed_setup(struct text *fields)
{
    const struct policy *policy = take_memory(&failed);
    struct error ignored;

    if (!policy)
        return false;
    log_run();
    if (policy->syslog)
        system_log_open();
    if (!path && open_file(policy, &ignored) && policy->log)
        history_add_link(policy, run);
    field_number(fields, "format", FORMAT);
    field_flag(fields, "started", false);
    field_string(fields, "workspace", policy->workspace);
    field_string(fields, "profile", policy->profile);
    return true;
}

void log_exit(int status, uint64_t lost_output)
{
    struct spool *spool = &file.spool;
    struct event event = {.kind = EVENT_EXIT};

    if (!started && !begin_failed_setup(&event.fields))
        return;
    started = false;
    failed = NULL;
    if (failure)
        field_string(&event.fields, "error", failure);
    field_number(&event.fields, "status", (uint64_t)status);
    if (spool->lost_lines > 0)
        field_number(&event.fields, "lost_lines", spool->lost_lines);
    if (lost_output > 0)
        field_number(&event.fields, "lost_output", lost_output);
    log_add(&event);
    text_free(&event.fields);
    system_log_close();
    if (file.fd < 0)
        return;
    spool_drain(spool, true);
    if (spool->lost_lines > 0)
        report("%" PRIu64 " of the lines for the log %s could not be written: %s",
               spool->lost_lines, path, strerror(spool->lost_cause));
}
