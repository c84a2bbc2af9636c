#include "supervisor/events/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/ids.h"
#include "policy/history.h"
#include "policy/options.h"
#include "supervisor/events/logfile.h"

enum {
    FORMAT = 1,
    RUN_DIGITS = 12,
    SECONDS_PER_DAY = 86400,
};

static struct logfile file = {.fd = -1};
static char run[RUN_DIGITS + 1];
static char *path;
static bool started;

void log_open(const struct policy *policy)
{
    struct error error;

    path = policy->log ? xstrdup(policy->log)
                       : xasprintf("%s/%s" HISTORY_LOG, history_folder(), log_run());
    if (!(policy->log ? logfile_open(&file, policy, &error) : logfile_create(&file, path, &error)))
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
static void add_time(struct text *line)
{
    struct timespec now;
    unsigned year = 1970;
    unsigned month = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    unsigned day = (unsigned)(now.tv_sec / SECONDS_PER_DAY);
    unsigned second = (unsigned)(now.tv_sec % SECONDS_PER_DAY);
    for (; day >= 365U + is_leap(year); year++)
        day -= 365U + is_leap(year);
    for (; day >= days_in(year, month); month++)
        day -= days_in(year, month);
    text_printf(line, "%04u-%02u-%02uT%02u:%02u:%02u.%03ldZ", year, month + 1, day + 1,
                second / 3600, second / 60 % 60, second % 60, now.tv_nsec / 1000000);
}

struct text log_begin(const char *event)
{
    struct text line = {0};

    text_add(&line, "{\"time\":\"");
    add_time(&line);
    text_printf(&line, "\",\"run\":\"%s\",\"event\":\"%s\"", run, event);
    return line;
}

void log_string(struct text *line, const char *key, const char *value)
{
    text_printf(line, ",\"%s\":", key);
    text_add_json(line, value);
}

void log_number(struct text *line, const char *key, uint64_t value)
{
    text_printf(line, ",\"%s\":%" PRIu64, key, value);
}

void log_flag(struct text *line, const char *key, bool value)
{
    text_printf(line, ",\"%s\":%s", key, value ? "true" : "false");
}

void log_end(struct text *line)
{
    text_add(line, "}\n");
    logfile_append(&file, line->data, line->length);
    text_free(line);
}

bool log_commit(struct text *line)
{
    text_add(line, "}\n");
    bool written = logfile_commit(&file, line->data, line->length);
    text_free(line);
    return written;
}

static void add_item(struct text *line, const char *item)
{
    if (line->data[line->length - 1] != '[')
        text_add(line, ",");
    text_add_json(line, item);
}

void log_start(const struct policy *policy, struct log_layers layers)
{
    struct text line = log_begin("start");

    log_number(&line, "format", FORMAT);
    text_add(&line, ",\"command\":[");
    for (char **word = policy->command; word && *word; word++)
        add_item(&line, *word);
    text_add(&line, "]");
    log_string(&line, "workspace", policy->workspace);
    log_string(&line, "profile", policy->profile);
    text_add(&line, ",\"policy\":[");
    vec_each (applied, &policy->lines) {
        autofree char *text = applied->layer == LAYER_BASE ? NULL : policy_line_text(applied);
        if (text)
            add_item(&line, text);
    }
    text_add(&line, "],\"layers\":{\"tier\":");
    text_add_json(&line, layers.tier);
    log_string(&line, "seccomp", layers.seccomp);
    log_flag(&line, "bpf", layers.bpf);
    log_flag(&line, "landlock", layers.landlock);
    text_add(&line, "}");
    if (!log_commit(&line))
        die("cannot write the log %s: %s", path, strerror(file.spool.lost_cause ?: ETIMEDOUT));
    started = true;
}

void log_exit(int status, uint64_t lost_output)
{
    const struct spool *spool = &file.spool;

    if (!started)
        return;
    started = false;

    struct text line = log_begin("exit");
    log_number(&line, "status", (uint64_t)status);
    if (spool->lost_lines > 0)
        log_number(&line, "lost_lines", spool->lost_lines);
    if (lost_output > 0)
        log_number(&line, "lost_output", lost_output);
    log_end(&line);
    logfile_drain(&file);
    if (spool->lost_lines > 0)
        report("%" PRIu64 " of the lines for the log %s could not be written: %s",
               spool->lost_lines, path, strerror(spool->lost_cause));
}
