#include "supervisor/home/home_fill.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "host/scan.h"
#include "plan/exposure.h"
#include "plan/home.h"
#include "policy/agent.h"
#include "policy/options.h"
#include "proto/home_proto.h"
#include "supervisor/home/home_store.h"

enum {
    MAX_SETTINGS = 1 << 20,
    SCAN_MS = 20000,
};

/* The verdict lasts until the scanner's next job. On failure, `scan` has the error. */
static bool examine(struct scan *scan, struct home_file file, struct home_file_verdict *verdict)
{
    autotext struct text request = {0};

    record_add(&request, &home_file_record, &file);
    if (!scan_run(scan, &(struct scan_job){.type = SCANNER_HOME_FILE,
                                           .request = &request,
                                           .limit_ms = SCAN_MS,
                                           .limit_bytes = HOME_FILE_MAX_BYTES}))
        return false;
    struct reader reply = scan_reply(scan);
    return record_take(&reply, &home_file_verdict_record, verdict) ||
           error_set(&scan->error, "the scanner's reply is malformed");
}

static bool has_copy(int home, const struct home_copy *copy)
{
    struct stat info;

    identity_as_box(true);
    autoclose int fd = file_open_exact(home, copy->file, O_PATH, 0);
    identity_as_box(false);
    return fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0400) &&
           info.st_size > 0;
}

/* An empty or truncated file is being saved. It is skipped, since agents refuse to start on it. */
static void copy_in(const struct plan *plan, int home, const struct home_copy *copy,
                    struct scan *scan)
{
    autotext struct text contents = {0};
    struct home_file_verdict verdict = {0};
    struct stat info;

    if (lstat(copy->real, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return;
    uint64_t version[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                          (uint64_t)info.st_mtim.tv_nsec};
    uint64_t stamp = home_store_digest(version, sizeof(version));
    if (stamp == home_store_stamp(plan->policy, copy->file) && has_copy(home, copy))
        return;
    if (!file_read_exact(AT_FDCWD, copy->real, HOME_FILE_MAX_BYTES, &contents)) {
        report_errno("the box goes without ~/%s", copy->file);
        return;
    }
    if (home_is_json(copy->file) && !examine(scan, (struct home_file){contents, NULL}, &verdict)) {
        report_because(&scan->error, "cannot check ~/%s, so it is not copied into the box",
                       copy->file);
        return;
    }
    if (verdict.is_truncated)
        return;
    if (!home_store_write(home, copy->file, &contents, 0600 | (info.st_mode & 0100)))
        die_errno("cannot copy ~/%s into the box", copy->file);
    home_store_set_stamp(plan->policy, copy->file, stamp);
}

/* A missing file reads as an empty object. */
static bool read_settings(int home, const char *file, struct text *contents)
{
    identity_as_box(true);
    bool found = file_read_exact(home, file, MAX_SETTINGS, contents);
    bool missing = !found && (errno == ENOENT || errno == ENOTDIR);
    identity_as_box(false);
    if (missing)
        text_add(contents, "{}");
    return found || missing;
}

/* A file that is not plain JSON stays as it is, since a default only saves the agent a refusal. */
static void add_defaults(const struct plan *plan, int home, const struct line *line,
                         struct scan *scan)
{
    autofree char *path = NULL;
    const char *defaults = agent_read_default(line, &path);
    autofree char *place = exposure_place(plan, "/", path);
    autotext struct text contents = {0};
    struct home_file_verdict verdict;

    if (!home_is_private(plan, place) || string_equal(place, plan->home))
        return;
    const char *file = path_relative(place, plan->home);
    if (!read_settings(home, file, &contents))
        return;
    if (!examine(scan, (struct home_file){contents, defaults}, &verdict))
        die_because(&scan->error, "%s: cannot add defaults to ~/%s", line->origin, file);
    if (verdict.merged.length > 0 && !home_store_write(home, file, &verdict.merged, 0600))
        report_errno("cannot add defaults to ~/%s", file);
}

void home_fill(const struct plan *plan, int home)
{
    home_copies copies = home_list_copies(plan, PATH_COPY);
    autoscan struct scan scan = {0};

    vec_each (copy, &copies)
        copy_in(plan, home, copy, &scan);
    home_free_copies(&copies);
    vec_each (line, &plan->policy->lines)
        if (line->option->apply == agent_json_default)
            add_defaults(plan, home, line, &scan);
}
