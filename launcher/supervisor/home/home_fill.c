/* SPDX-License-Identifier: MIT */
#include "supervisor/home/home_fill.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/scan.h"
#include "plan/exposure.h"
#include "plan/home.h"
#include "plan/home_lock.h"
#include "plan/mask_plan.h"
#include "policy/agent.h"
#include "policy/agent_setup.h"
#include "policy/options.h"
#include "proto/home_proto.h"
#include "supervisor/home/home_history.h"
#include "supervisor/home/home_store.h"

#define SHARED_FIX "end that box first, or use --home discard"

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

/* The host's file as a box may have it. */
static bool read_real(const struct home_copy *copy, struct text *contents)
{
    const struct text *masked = mask_plan_copy_of(copy->real);

    if (masked) {
        text_add_bytes(contents, text_string(masked), masked->length);
        return masked->length > 0;
    }
    if (file_read_exact(AT_FDCWD, copy->real, HOME_FILE_MAX_BYTES, contents))
        return true;
    report_errno("the box goes without ~/%s", copy->file);
    return false;
}

static bool is_same(const struct text *a, const struct text *b)
{
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

/* Reads the box's copy, and what it was when it was copied in. */
static void read_versions(const struct plan *plan, int home, const char *file,
                          struct home_file *versions)
{
    identity_as_box(true);
    if (!file_read_exact(home, file, HOME_FILE_MAX_BYTES, &versions->boxed))
        text_clear(&versions->boxed);
    identity_as_box(false);
    if (!home_store_base(plan->policy, file, HOME_FILE_MAX_BYTES, &versions->base))
        text_clear(&versions->base);
    /* Release 0.1.0 copied the tokens in. */
    mask_conceal(&versions->base);
    if (mask_conceal(&versions->boxed) && !home_store_write(home, file, &versions->boxed, 0600))
        die_errno("cannot take the tokens out of the box's ~/%s", file);
}

static void free_versions(struct home_file *versions)
{
    text_free(&versions->contents);
    text_free(&versions->boxed);
    text_free(&versions->base);
}

/* Says that the copy stays as it is. The run stops if it would then lack a safety setting. */
static void leave_shared(const struct policy *policy, const char *file,
                         const struct home_file *versions, struct scan *scan)
{
    struct home_file_verdict verdict = {0};
    autotext struct text keys = {0};

    vec_each (line, &policy->lines) {
        autosetup struct setup_line parts = {0};

        if (agent_setup_read(line, SETUP_SAFETY_KEY, &parts))
            text_printf(&keys, "%s ", parts.head);
    }
    struct home_file question = {.contents = versions->contents,
                                 .base = versions->base.length ? versions->base : versions->boxed,
                                 .safety_keys = keys.data,
                                 .is_toml = string_ends_with(file, ".toml")};
    if (keys.data && !examine(scan, question, &verdict))
        die_because(&scan->error, "cannot check ~/%s", file);
    if (verdict.changed_key)
        die_with_fix(error_of("the box would lack your change to %s in ~/%s, as a running box is "
                              "using the same copy",
                              verdict.changed_key, file),
                     SHARED_FIX);
    report_with_fix(error_of("the box lacks your latest changes to ~/%s, as a running box is "
                             "using the same copy",
                             file),
                    SHARED_FIX);
}

/* Brings the host's changes into the box's copy. False if a later start should try again. */
static bool update_copy(const struct policy *policy, int home, const char *file,
                        const struct home_file *versions, mode_t mode, struct scan *scan)
{
    struct home_file_verdict verdict = {0};
    bool has_boxed = versions->boxed.length > 0;

    if (is_same(&versions->contents, &versions->boxed) ||
        (has_boxed && is_same(&versions->contents, &versions->base)))
        return true;
    if (home_is_json(file) && !examine(scan, *versions, &verdict)) {
        report_because(&scan->error, "cannot check ~/%s, so it is not copied into the box", file);
        return false;
    }
    if (verdict.is_truncated || verdict.keeps_boxed)
        return !verdict.is_truncated;
    if (has_boxed && home_lock_is_shared()) {
        leave_shared(policy, file, versions, scan);
        return false;
    }
    bool is_merged = verdict.merged.length > 0;
    if (!home_store_write(home, file, is_merged ? &verdict.merged : &versions->contents, mode))
        die_errno("cannot copy ~/%s into the box", file);
    if (!is_merged && has_boxed && versions->base.length > 0 &&
        !is_same(&versions->boxed, &versions->base))
        report_with_fix(error_of("your ~/%s has changed, and replaces the copy that an earlier box "
                                 "edited",
                                 file),
                        "make lasting changes to that file outside the box");
    return true;
}

/* An empty or truncated file is being saved. It is skipped, since agents refuse to start on it. */
static void copy_in(const struct plan *plan, int home, const struct home_copy *copy,
                    struct scan *scan)
{
    __attribute__((cleanup(free_versions))) struct home_file versions = {0};
    struct stat info;

    if (lstat(copy->real, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return;
    uint64_t version[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                          (uint64_t)info.st_mtim.tv_nsec};
    const struct text *masked = mask_plan_copy_of(copy->real);
    uint64_t stamp = masked ? home_store_digest(masked->data, masked->length)
                            : home_store_digest(version, sizeof(version));
    bool is_kept = plan->policy->home == HOME_KEEP && has_copy(home, copy);
    if ((is_kept && stamp == home_store_stamp(plan->policy, copy->file)) ||
        !read_real(copy, &versions.contents))
        return;
    if (is_kept)
        read_versions(plan, home, copy->file, &versions);
    if (update_copy(plan->policy, home, copy->file, &versions, 0600 | (info.st_mode & 0100),
                    scan)) {
        home_store_set_base(plan->policy, copy->file, &versions.contents);
        home_store_set_stamp(plan->policy, copy->file, stamp);
    }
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
    if (!examine(scan, (struct home_file){.contents = contents, .defaults = defaults}, &verdict))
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
        if (line->option->apply == agent_json_default && !home_lock_is_shared())
            add_defaults(plan, home, line, &scan);
    home_history_fill(plan, home);
    home_lock_share();
}
