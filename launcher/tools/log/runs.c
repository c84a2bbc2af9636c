/* SPDX-License-Identifier: MIT */
#include "tools/log/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/session.h"
#include "policy/history.h"

enum {
    MOST_NAMED = 8,
    MOST_FIRST_LINE = 16 << 20,
};

const char *runs_workspace(const char *named)
{
    static char *workspace;
    const char *usual = session_enter();

    if (!named)
        return usual;
    autofree char *folder = getcwd(NULL, 0);
    autofree char *path = folder ? places_expand(named, folder) : NULL;
    if (!path)
        die_with_fix(error_of("cannot tell where %s is", named), "give its full path");
    workspace = path_canonical(path);
    return workspace;
}

uint64_t runs_parse_time(const char *stamp)
{
    struct tm parts = {0};
    const char *rest = stamp ? strptime(stamp, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    time_t seconds = rest ? timegm(&parts) : 0;
    uint64_t fraction = 0;

    if (seconds <= 0)
        return 0;
    rest += *rest == '.';
    for (uint64_t scale = 100; scale > 0 && *rest >= '0' && *rest <= '9'; scale /= 10)
        fraction += scale * (uint64_t)(*rest++ - '0');
    return (uint64_t)seconds * 1000 + fraction;
}

struct time_text runs_format_time(uint64_t time)
{
    time_t seconds = (time_t)(time / 1000);
    struct time_text text = {0};
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(text.utc, sizeof(text.utc), "%Y-%m-%dT%H:%M:%SZ", &parts);
    if (localtime_r(&seconds, &parts)) {
        strftime(text.date, sizeof(text.date), "%Y-%m-%d", &parts);
        strftime(text.clock, sizeof(text.clock), "%H:%M:%S", &parts);
        strftime(text.zone, sizeof(text.zone), "%Z", &parts);
    }
    return text;
}

static int oldest_first(const void *first, const void *second)
{
    const struct run_record *a = first, *b = second;

    return (a->started > b->started) - (a->started < b->started);
}

void runs_sort(run_records *runs)
{
    if (runs->count > 1)
        qsort(runs->items, runs->count, sizeof(*runs->items), oldest_first);
}

static json_t *read_first_line(int fd)
{
    autotext struct text line = {0};
    char block[4096];

    for (ssize_t count; line.length < MOST_FIRST_LINE;) {
        if ((count = read(fd, block, sizeof(block))) <= 0)
            break;
        text_add_bytes(&line, block, (size_t)count);
        if (memchr(block, '\n', (size_t)count))
            break;
    }
    return json_loadb(text_string(&line), line.length, JSON_DISABLE_EOF_CHECK, NULL);
}

static char *copy_field(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));

    return value ? xstrdup(value) : NULL;
}

/* A file whose first line is damaged still counts, so that its id can be named. */
static struct run_record read_record(int folder, const char *name, size_t id_length)
{
    autoclose int fd = file_open_exact(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    json_t *first = read_first_line(fd);
    struct run_record record = {.id = xstrndup(name, id_length),
                                .workspace = copy_field(first, "workspace")};

    if (string_ends_with(name, HISTORY_LINK)) {
        record.log = copy_field(first, "log");
        record.started = (uint64_t)json_integer_value(json_object_get(first, "started"));
    } else {
        record.log = path_join(history_folder(), name);
        record.started = runs_parse_time(json_string_value(json_object_get(first, "time")));
    }
    json_decref(first);
    return record;
}

static bool has_prefix(const char *id, const char *prefix)
{
    return strncasecmp(id, prefix, strlen(prefix)) == 0;
}

run_records runs_list(const char *prefix)
{
    autodir DIR *folder = host_list(history_folder(), HOST_CONTAINED);
    run_records found = {0};

    if (!folder && errno != ENOENT)
        die_errno("cannot list the runs in %s", history_folder());
    for (struct dirent *entry; folder && (entry = file_next_entry(folder));) {
        size_t length = strcspn(entry->d_name, ".");
        const char *suffix = entry->d_name + length;

        if (length > 0 && has_prefix(entry->d_name, prefix) &&
            (string_equal(suffix, HISTORY_LOG) || string_equal(suffix, HISTORY_LINK)))
            vec_push(&found, read_record(dirfd(folder), entry->d_name, length));
    }
    runs_sort(&found);
    return found;
}

static void add_candidate(strings *rows, const struct run_record *run)
{
    autofree char *place = run->workspace ? places_abbreviate(run->workspace, NULL) : NULL;
    struct time_text time = runs_format_time(run->started);
    autofree char *when = run->started ? xasprintf("%s %.5s  ", time.date, time.clock) : NULL;

    vec_push(rows, xasprintf("%s  %s%s", run->id, when ?: "", place ?: ""));
}

static _Noreturn void refuse(struct error error, const strings *rows, const char *fix)
{
    error_set_with_fix(&error, error, "%s", fix ? fix : "");
    report_rows(error, rows);
    die_quietly();
}

/* JSON cannot hold bytes that are not UTF-8, so a record has those escaped. */
static bool is_same_workspace(const char *recorded, const char *workspace)
{
    autofree char *first = string_escaped(recorded ?: "");
    autofree char *second = string_escaped(workspace);

    return string_equal(first, second);
}

static const struct run_record *pick_newest(const run_records *candidates, const char *workspace,
                                            const char *noun, const char *fix)
{
    const struct run_record *newest = NULL;
    const struct run_record *elsewhere = NULL;
    strings rows = {0};

    vec_each (run, candidates) {
        const struct run_record **best =
            is_same_workspace(run->workspace, workspace) ? &newest : &elsewhere;
        if (run->workspace && (!*best || run->started >= (*best)->started))
            *best = run;
    }
    if (newest)
        return newest;
    autofree char *place = places_abbreviate(workspace, NULL);
    if (elsewhere)
        add_candidate(&rows, elsewhere);
    refuse(error_of("the workspace %s has no %s%s", place, noun,
                    elsewhere ? "; the newest elsewhere is" : ""),
           &rows, elsewhere ? "name it by its id, or change to its workspace" : fix);
}

const struct run_record *runs_pick(const run_records *candidates, const char *wanted,
                                   const char *workspace, const char *noun, const char *fix)
{
    const struct run_record *match = NULL;
    strings matches = {0};
    size_t count = 0;

    if (!wanted)
        return pick_newest(candidates, workspace, noun, fix);
    vec_each (run, candidates) {
        if (strcasecmp(run->id, wanted) == 0) {
            strings_free(&matches);
            return run;
        }
        if (!*wanted || !has_prefix(run->id, wanted))
            continue;
        match = run;
        if (count++ < MOST_NAMED)
            add_candidate(&matches, run);
    }
    if (count == 1) {
        strings_free(&matches);
        return match;
    }
    if (count == 0)
        refuse(error_of("unknown run \"%.80s\": no %s has an id that starts so", wanted, noun),
               &matches, fix);
    if (count > MOST_NAMED)
        vec_push(&matches, xstrdup("..."));
    refuse(error_of("the run \"%s\" is ambiguous: %zu ids start so", wanted, count), &matches,
           "give more of the id");
}

const struct run_record *runs_choose(const char *wanted, const char *workspace)
{
    static run_records known;

    known = runs_list(wanted ? wanted : "");
    return runs_pick(&known, wanted, workspace, "recorded run",
                     wanted ? "`agentjail log --list` shows the runs" : NULL);
}
