/* SPDX-License-Identifier: MIT */
#include "tools/log/log_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/input.h"
#include "base/path.h"
#include "base/report.h"
#include "host/host.h"
#include "plan/session.h"
#include "policy/history.h"
#include "tools/log/runs.h"

enum {
    NEWEST_FORMAT = 1,
    BLOCK = 64 << 10,
    LONGEST_LINE = 16 << 20,
    HEAD = 96, /* a line names its run within this many bytes */
    FOLLOW_MS = 100,
};

void log_reader_choose(struct log_reader *reader, const char *wanted)
{
    const char *workspace = session_enter();

    if (wanted && strpbrk(wanted, "/.")) {
        reader->path = wanted;
        return;
    }
    const struct run_record *run = runs_choose(wanted, workspace);
    if (!run->log)
        die("the log of run %s cannot be read: --log sent it to a pipe or a device", run->id);
    reader->path = run->log;
    reader->run = run->id;
}

bool log_reader_try_open(struct log_reader *reader, struct error *error)
{
    struct stat info;
    struct error cause;

    reader->fd = string_equal(reader->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : host_open(reader->path, O_RDONLY, HOST_ANY);
    if (reader->fd < 0 || fstat(reader->fd, &info) < 0)
        return error_set(error, "cannot read the log %s: %s", reader->path, strerror(errno));
    /* A later box may have put a FIFO in the place of a log that lay in the workspace. */
    if (!S_ISREG(info.st_mode) && (reader->run || !S_ISFIFO(info.st_mode)))
        return error_set(error, "cannot read the log %s: it is not a regular file", reader->path);
    if (!input_await(reader->fd, &cause))
        return error_set_because(error, &cause, "cannot read the log %s", reader->path);
    reader->follow &= S_ISREG(info.st_mode);
    reader->exclusive =
        reader->run &&
        string_equal(string_after(path_name(reader->path), reader->run), HISTORY_LOG);
    return true;
}

void log_reader_open(struct log_reader *reader)
{
    struct error error;

    if (!log_reader_try_open(reader, &error))
        die_error(&error);
}

static bool read_block(struct log_reader *reader)
{
    char block[BLOCK];
    ssize_t count = read(reader->fd, block, sizeof(block));

    if (count < 0)
        die_errno("cannot read the log %s", reader->path);
    if (reader->start > 0) {
        reader->buffer.length -= reader->start;
        memmove(reader->buffer.data, reader->buffer.data + reader->start, reader->buffer.length);
        reader->start = 0;
    }
    text_add_bytes(&reader->buffer, block, (size_t)count);
    return count > 0;
}

static bool read_more(struct log_reader *reader)
{
    while (!read_block(reader)) {
        if (!reader->follow || (reader->ended && reader->run))
            return false;
        /* A run that has gone may have written its last lines since the read above. */
        if (reader->run && !history_is_running(reader->run))
            return read_block(reader);
        if (reader->before_wait)
            reader->before_wait();
        poll(NULL, 0, FOLLOW_MS);
    }
    return true;
}

/* Returns the next line's length with its break, or 0 at the end. A very long line is split. */
static size_t find_line(struct log_reader *reader)
{
    for (size_t searched = 0;;) {
        const char *line = text_string(&reader->buffer) + reader->start;
        size_t held = reader->buffer.length - reader->start;
        const char *end = memchr(line + searched, '\n', held - searched);

        if (end)
            return (size_t)(end - line) + 1;
        if (held >= LONGEST_LINE || reader->at_end)
            return held;
        searched = held;
        reader->at_end = !read_more(reader);
    }
}

/* This checks the raw bytes, so that another run's torn line does not count as damage. */
static bool is_of_another_run(const struct log_reader *reader)
{
    static const char key[] = "\"run\":";

    if (!reader->run || reader->exclusive)
        return false;
    size_t head = reader->length < HEAD ? reader->length : HEAD;
    const char *at = memmem(reader->line, head, key, strlen(key));
    if (!at)
        return false;
    at += strlen(key);
    at += strspn(at, " \"");
    size_t length = strcspn(at, "\"\n");
    return at[length] == '"' &&
           (length != strlen(reader->run) || memcmp(at, reader->run, length) != 0);
}

static void note_entry(struct log_reader *reader)
{
    const struct entry *entry = &reader->entry;

    reader->entries++;
    reader->ended |= string_equal(entry->event, "exit");
    if (!string_equal(entry->event, "start"))
        return;
    reader->ended = false;
    if (entry_number(entry, "format") > NEWEST_FORMAT)
        report("%s was written by a later agentjail, and may be misread", reader->path);
}

bool log_reader_next(struct log_reader *reader)
{
    for (size_t size; (size = find_line(reader)) > 0;) {
        reader->line = reader->buffer.data + reader->start;
        reader->length = size - (reader->line[size - 1] == '\n');
        reader->start += size;
        reader->line_number++;
        if (is_of_another_run(reader))
            continue;
        if (reader->on_bytes)
            reader->on_bytes(reader->line, size);
        if (entry_parse(&reader->entry, reader->line, reader->length)) {
            note_entry(reader);
            return true;
        }
        bool half_written = reader->at_end && reader->run && history_is_running(reader->run);
        if (!half_written && strspn(reader->line, " \t\r") < reader->length &&
            reader->damaged++ == 0)
            reader->first_damaged = reader->line_number;
    }
    return false;
}

void log_reader_warn(const struct log_reader *reader)
{
    if (reader->damaged == 1)
        report("%s: line %" PRIu64 " is damaged or incomplete, and was skipped", reader->path,
               reader->first_damaged);
    if (reader->damaged > 1)
        report("%s: %" PRIu64 " damaged lines were skipped, the first at line %" PRIu64,
               reader->path, reader->damaged, reader->first_damaged);
    if (reader->entries == 0 && reader->damaged > 0 && !reader->run)
        report_with_fix(error_of("%s has no entry, so it is not a log", reader->path),
                        "if it is compressed, unpack it, or pipe it in and name it as -");
    else if (reader->entries == 0)
        report("%s has no entry%s%s", reader->path, reader->run ? " of run " : "",
               reader->run ?: "");
    else if (!reader->ended && !reader->run)
        report("%s has no exit at its end: it was cut short, or the run goes on", reader->path);
    else if (!reader->ended && !history_is_running(reader->run))
        report("the log of run %s was cut short: it has no exit, as after a crash or SIGKILL",
               reader->run);
}

void log_reader_close(struct log_reader *reader)
{
    release_fd(&reader->fd);
    text_free(&reader->buffer);
    entry_free(&reader->entry);
}
