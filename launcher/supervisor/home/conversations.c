/* SPDX-License-Identifier: MIT */
/* Each review's files wait in a folder STARTED-REVIEW-ENDED, laid out as in the home. */
#include "supervisor/home/conversations.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/home.h"
#include "plan/home_lock.h"
#include "policy/agent_setup.h"
#include "supervisor/home/home_store.h"

#define UNFINISHED ".new"
#define DATABASE ".db"
#define JOURNAL "-wal"

enum {
    MAX_DEPTH = 10,
    MAX_ENTRIES = 20000,
    MAX_BYTES = 256 << 20,
};

struct transfer {
    int from;
    int to;
    time_t started;
    bool (*take)(struct transfer *transfer, const char *file, const struct stat *info);
    const struct policy *policy;
    const char *name; /* of the folder that waits */
    unsigned entries;
    size_t bytes;
    size_t failed;
    size_t diverged;
};

static char *waiting_folder(const struct policy *policy)
{
    autofree char *state = places_workspace_state(policy->workspace);

    return xasprintf("%s/" HOME_STORE_CONVERSATIONS "/%s", state, policy->profile);
}

/* An agent's memory is read by each later run as instructions, so it is no conversation. */
static void walk(struct transfer *transfer, const char *path, unsigned depth)
{
    autoclose int fd = file_open_exact(transfer->from, path, O_PATH, 0);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0 || strcasestr(path_name(path), "memory") == path_name(path))
        return;
    if (depth > MAX_DEPTH || transfer->entries++ > MAX_ENTRIES) {
        transfer->failed++;
        return;
    }
    if (S_ISREG(info.st_mode))
        transfer->failed += !transfer->take(transfer, path, &info);
    autodir DIR *listing = S_ISDIR(info.st_mode) ? file_open_folder(transfer->from, path) : NULL;
    for (const struct dirent *entry;
         listing && transfer->entries <= MAX_ENTRIES + 1 && (entry = file_next_entry(listing));) {
        autofree char *inner = string_equal(path, ".") ? xstrdup(entry->d_name)
                                                       : xasprintf("%s/%s", path, entry->d_name);
        walk(transfer, inner, depth + 1);
    }
}

/* Agents find the latest conversation by its time. */
static bool put(int folder, const char *file, const struct text *contents, const struct stat *times)
{
    autoclose int fd = home_store_put(folder, file, contents, 0600)
                           ? file_open_exact(folder, file, O_RDONLY | O_NONBLOCK, 0)
                           : -1;

    return fd >= 0 &&
           (!times || futimens(fd, (struct timespec[]){times->st_atim, times->st_mtim}) == 0);
}

/* An older file is a copy of one of the host's conversations. */
static bool copy_out(struct transfer *transfer, const char *file, const struct stat *info)
{
    autotext struct text contents = {0};

    if (info->st_mtime < transfer->started - 1 && !string_ends_with(file, DATABASE))
        return true;
    if (!file_read_exact(transfer->from, file, MAX_BYTES - transfer->bytes, &contents))
        return false;
    transfer->bytes += contents.length;
    return put(transfer->to, file, &contents, info);
}

static void walk_history(struct transfer *transfer, const struct setup_line *line)
{
    autofree char *path = xstrdup(string_after(line->head, "~/") ?: "");
    char *slash = strrchr(path, '/');

    if (slash && strpbrk(slash, "{*"))
        *slash = '\0';
    autofree char *journal = xasprintf("%s" JOURNAL, path);
    walk(transfer, path, 0);
    if (string_ends_with(path, DATABASE))
        walk(transfer, journal, 0);
}

void conversations_set_aside(const struct plan *plan, const char *upper, const char *review,
                             time_t started)
{
    if (!plan->policy->profile)
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    autofree char *waiting = waiting_folder(plan->policy);
    autofree char *path = xasprintf("%s/%lld-%s-%lld.%09ld", waiting, (long long)started, review,
                                    (long long)now.tv_sec, now.tv_nsec);
    autofree char *unfinished = xasprintf("%s" UNFINISHED, path);
    autoclose int from = file_open_exact(AT_FDCWD, upper, O_PATH | O_DIRECTORY, 0);
    autoclose int to = host_make_folder(unfinished);
    struct transfer transfer = {from, to, started, .take = copy_out};

    vec_each (line, &plan->policy->lines) {
        autosetup struct setup_line parts = {0};

        if (agent_setup_read(line, SETUP_HISTORY, &parts))
            walk_history(&transfer, &parts);
    }
    if ((rmdir(unfinished) < 0 && rename(unfinished, path) < 0) || transfer.failed > 0)
        report_with_fix(error_of("not all of this run's conversations could be kept"),
                        "while the review is pending, --from has them");
}

static bool starts_with(const struct text *whole, const struct text *start)
{
    return whole->length >= start->length &&
           memcmp(text_string(whole), text_string(start), start->length) == 0;
}

static bool is_untouched(const struct transfer *transfer, const char *file)
{
    autoclose int fd = file_open_exact(transfer->to, file, O_PATH, 0);
    struct stat info;

    return fd < 0 || (fstat(fd, &info) == 0 && info.st_mtime < transfer->started);
}

/* Says which review the kept database came from, for as long as no box changes it. */
static uint64_t database_stamp(const struct transfer *transfer, const char *file,
                               const char *journal)
{
    const char *files[] = {file, journal};
    autotext struct text facts = {0};

    text_add_bytes(&facts, transfer->name, (size_t)(strrchr(transfer->name, '-') - transfer->name));
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        autoclose int fd = file_open_exact(transfer->to, files[i], O_PATH, 0);
        struct stat info;

        if (fd >= 0 && fstat(fd, &info) == 0)
            text_add_bytes(&facts, &info.st_ctim, sizeof(info.st_ctim));
    }
    return home_store_digest(facts.data, facts.length);
}

/*
 * A database and its journal enter together, and only in place of what the review began with, or of
 * what an earlier run of it left.
 */
static bool bring_in_database(struct transfer *transfer, const char *file)
{
    autofree char *journal = xasprintf("%s" JOURNAL, file);
    autotext struct text database = {0};
    autotext struct text changes = {0};

    if ((!is_untouched(transfer, file) || !is_untouched(transfer, journal)) &&
        home_store_stamp(transfer->policy, file) != database_stamp(transfer, file, journal)) {
        transfer->diverged++;
        return true;
    }
    bool entered =
        file_read_exact(transfer->from, file, MAX_BYTES, &database) &&
        (file_read_exact(transfer->from, journal, MAX_BYTES, &changes) || errno == ENOENT) &&
        put(transfer->to, file, &database, NULL) && put(transfer->to, journal, &changes, NULL);
    if (entered)
        home_store_set_stamp(transfer->policy, file, database_stamp(transfer, file, journal));
    return entered;
}

static bool bring_in(struct transfer *transfer, const char *file, const struct stat *info)
{
    autotext struct text contents = {0};
    autotext struct text kept = {0};

    if (string_ends_with(file, DATABASE JOURNAL))
        return true;
    if (string_ends_with(file, DATABASE))
        return bring_in_database(transfer, file);
    if (!file_read_exact(transfer->from, file, MAX_BYTES, &contents))
        return false;
    bool is_read = file_read_exact(transfer->to, file, MAX_BYTES, &kept);
    if (is_read && starts_with(&kept, &contents))
        return true;
    if (is_untouched(transfer, file) || (is_read && starts_with(&contents, &kept)))
        return put(transfer->to, file, &contents, info);
    /* An index or a log that every run rewrites is no loss. */
    transfer->diverged += string_ends_with(file, ".jsonl");
    return true;
}

static void collect(const struct policy *policy)
{
    autofree char *path = waiting_folder(policy);
    autodir DIR *waiting = host_list(path, HOST_CONTAINED);
    autofree char *kept = waiting ? home_kept_path(policy) : NULL;
    autoclose int home = kept ? file_open_exact(AT_FDCWD, kept, O_RDONLY | O_DIRECTORY, 0) : -1;
    __attribute__((cleanup(strings_free))) strings names = {0};
    size_t diverged = 0;

    for (const struct dirent *entry; waiting && (entry = file_next_entry(waiting));)
        if (strchr(entry->d_name, '-') && !string_ends_with(entry->d_name, UNFINISHED))
            vec_push(&names, xstrdup(entry->d_name));
    if (names.count == 0)
        return;
    strings_sort(&names);
    vec_each (name, &names) {
        autoclose int from = file_open_exact(dirfd(waiting), *name, O_PATH, 0);
        struct transfer transfer = {from,     home,   strtoll(*name, NULL, 10),
                                    bring_in, policy, .name = *name};

        walk(&transfer, ".", 0);
        diverged += transfer.diverged;
        if (transfer.failed == 0)
            file_remove_tree(dirfd(waiting), *name);
    }
    if (diverged > 0)
        report_with_fix(error_of("%zu of the reviews' conversation files changed in another box "
                                 "too, and the kept home keeps its own",
                                 diverged),
                        "to resume such a conversation, use --from while its review is pending");
}

void conversations_collect(const struct policy *policy)
{
    if (policy->home != HOME_KEEP)
        return;
    if (policy->profile && (!policy->review || !home_lock_is_shared()))
        collect(policy);
    if (policy->review)
        home_lock_leave();
}
