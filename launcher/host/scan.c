/* SPDX-License-Identifier: MIT */
#include "host/scan.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/loop.h"
#include "base/stall.h"
#include "host/install.h"

#define PROGRAM "agentjail-scanner"

enum {
    TICK_MS = 100,
    EXIT_WAIT_MS = 500,
    LEAST_READ = 4096,
    MAX_QUESTIONS = 1024, /* in one job */
};

void scan_spawn(struct scan *scan)
{
    int ends[2];

    if (scan->process > 0)
        return;
    autoclose int program = install_try_helper(PROGRAM);
    if (program >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        autoclose int theirs = ends[1];
        autoclose int ours = ends[0];
        const char *argv[] = {PROGRAM, scan->mode ?: "",
                              stall_is_possible() ? SCANNER_STALLS : NULL, NULL};

        scan->process = child_start_helper(program, argv, theirs);
        if (scan->process > 0)
            scan->socket = take_fd(&ours);
    }
}

/* A process that waits for a dead file system may never exit, so the wait for it is short. */
static void end_process(struct scan *scan)
{
    if (scan->process <= 0)
        return;
    autoclose int handle = (int)syscall(SYS_pidfd_open, scan->process, 0);

    release_fd(&scan->socket);
    kill(scan->process, SIGKILL);
    if (handle >= 0)
        poll(&(struct pollfd){handle, POLLIN, 0}, 1, EXIT_WAIT_MS);
    waitpid(scan->process, NULL, WNOHANG);
    scan->process = 0;
}

static void fail(struct scan *scan, const char *what, const char *fix)
{
    error_set(&scan->error, "%s", what);
    string_copy(scan->error.fix, sizeof(scan->error.fix), fix ? fix : "");
    scan->failed = true;
    scan->busy = false;
    end_process(scan);
}

static void send_more(struct scan *scan)
{
    if (!scan->busy || scan->sent == scan->request.length)
        return;
    ssize_t count = send(scan->socket, scan->request.data + scan->sent,
                         scan->request.length - scan->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0)
        scan->sent += (size_t)count;
}

/* A request or a reply may hold a login, so each is wiped. */
void scan_begin(struct scan *scan, const struct scan_job *job)
{
    struct scanner_request head = {job->type, job->request ? (uint32_t)job->request->length : 0};

    text_free(&scan->request);
    text_free(&scan->reply);
    if (job->request)
        text_add_bytes(&scan->request, text_string(job->request), head.length);
    scan->job = *job;
    scan->sent = scan->whole = scan->waited = 0;
    scan->began = scan->last_poll = loop_now();
    scan->questions = 0;
    scan->failed = scan->refused = false;
    scan->busy = true;
    scan_spawn(scan);
    if (scan->process <= 0) {
        autofree char *what = xasprintf("cannot start " PROGRAM ": %s", strerror(errno));
        fail(scan, what, errno == ENOENT ? "install agentjail whole, with `make install`" : NULL);
        return;
    }
    /* The socket is empty between jobs, so this does not block. If it fails, so does the read. */
    if (!fdpass_send(scan->socket, &head, sizeof(head), &job->fds))
        shutdown(scan->socket, SHUT_WR);
    send_more(scan);
}

static char *answer_to(const struct scan *scan, const struct scanner_question *question)
{
    if (question->kind == ASK_ANSWERS)
        return stall_at(question->subject) ? NULL : xstrdup("yes");
    if (question->kind == ASK_HOME) {
        const struct passwd *user = getpwnam(question->subject);
        return user ? xstrdup(user->pw_dir) : NULL;
    }
    return scan->job.answer ? scan->job.answer(question) : NULL;
}

/* The scanner waits for the answer, so the question is the last record, and it is dropped. */
static void answer(struct scan *scan, const struct scanner_question *question)
{
    autofree char *text = answer_to(scan, question);

    record_add(&scan->request, &scanner_answer_record, &(struct scanner_answer){text});
    scan->reply.length = scan->whole;
    if (++scan->questions > MAX_QUESTIONS)
        fail(scan, "the scanner asked too many questions", NULL);
}

/* Steps over complete records, up to a question or the job's scanner_end. */
static void find_end(struct scan *scan)
{
    for (size_t size; scan->busy; scan->whole += size) {
        const char *next = scan->reply.data + scan->whole;
        struct scanner_question question;
        struct scanner_end end;

        size = record_size(next, scan->reply.length - scan->whole);
        if (size == 0)
            return;
        struct reader record = reader_over(next, size);
        if (record_take(&record, &scanner_question_record, &question)) {
            answer(scan, &question);
            return;
        }
        if (record_take(&record, &scanner_end_record, &end)) {
            scan->busy = false;
            scan->refused = end.what != NULL;
            if (end.what)
                fail(scan, end.what, end.fix);
            return;
        }
        if (record.failed)
            fail(scan, "the scanner sent a malformed record", NULL);
    }
}

static void receive_more(struct scan *scan)
{
    while (scan->busy) {
        struct text *reply = &scan->reply;

        text_reserve(reply, LEAST_READ);
        ssize_t count = recv(scan->socket, reply->data + reply->length,
                             reply->capacity - reply->length - 1, MSG_DONTWAIT);

        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0) {
            fail(scan, "the scanner ended unexpectedly", NULL);
            return;
        }
        reply->length += (size_t)count;
        find_end(scan);
        if (scan->busy && scan->reply.length > scan->job.limit_bytes)
            fail(scan, "the scanner found too much", NULL);
    }
}

bool scan_poll(struct scan *scan)
{
    uint64_t now = loop_now();

    /* A long gap between two polls is time for which agentjail was suspended. */
    scan->waited += now - scan->last_poll < 2ULL * TICK_MS ? now - scan->last_poll : TICK_MS;
    scan->last_poll = now;
    receive_more(scan);
    send_more(scan);
    if (scan->busy && scan->waited > scan->job.limit_ms)
        fail(scan, "it took too long", NULL);
    if (scan->busy && scan->job.is_interrupted && scan->job.is_interrupted(scan->began))
        fail(scan, "it was interrupted", NULL);
    return !scan->busy;
}

bool scan_wait(struct scan *scan)
{
    while (!scan_poll(scan))
        loop_turn_urgent(scan->socket,
                         scan->sent < scan->request.length ? POLLIN | POLLOUT : POLLIN, TICK_MS);
    return !scan->failed;
}

bool scan_run(struct scan *scan, const struct scan_job *job)
{
    scan_begin(scan, job);
    return scan_wait(scan);
}

struct reader scan_reply(const struct scan *scan)
{
    return reader_over(scan->reply.data, scan->whole);
}

void scan_close(struct scan *scan)
{
    end_process(scan);
    text_free(&scan->request);
    text_free(&scan->reply);
    scan->busy = false;
    scan->whole = 0;
}
