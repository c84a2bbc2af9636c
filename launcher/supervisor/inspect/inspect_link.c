#include "supervisor/inspect/inspect_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/report.h"
#include "host/install.h"
#include "proto/gateway_proto.h"

#define PROGRAM "agentjail-inspector"

enum {
    READY_MS = 30000,
    RETRY_MS = 5,
    READS_PER_TURN = 16,
    /* An honest inspector has at most a CONNECTION and a VERDICT waiting for each connection. */
    MAX_BACKLOG = 4 * GATEWAY_MAX_CONNECTIONS,
};

struct letter {
    struct letter *next;
    struct fdpass_fds fds;
    size_t length;
    char bytes[];
};

static pid_t inspector;
static struct watch watch = {.fd = -1};
static struct timer retry;
static struct letter *first;
static struct letter **after_last = &first;
static size_t backlog;
static bool (*pass_on)(const struct inspector_message *parcel);
static bool finishing;

static int reap(void)
{
    pid_t pid = inspector;

    loop_cancel(&retry);
    loop_close(&watch);
    inspector = 0;
    if (pid == 0)
        return 0;
    kill(pid, SIGKILL);
    return process_wait(pid);
}

static void lose(void)
{
    int status = reap();

    if (!finishing)
        die("the inspector has failed (status %d), so requests can no longer be checked", status);
}

static void drop_first(void)
{
    struct letter *letter = first;

    first = letter->next;
    if (!first)
        after_last = &first;
    backlog--;
    fdpass_close_fds(&letter->fds);
    explicit_bzero(letter->bytes, letter->length);
    free(letter);
}

static void flush(void)
{
    uint32_t events = EPOLLIN;

    while (first && fdpass_send(watch.fd, first->bytes, first->length, &first->fds))
        drop_first();
    if (first && errno == EAGAIN)
        events |= EPOLLOUT;
    else if (first) /* Too many descriptors are in flight, or it has gone, as reading will tell. */
        loop_after(&retry, RETRY_MS);
    if (backlog > MAX_BACKLOG || (pass_on && !loop_watch(&watch, events)))
        lose();
}

static void on_retry(struct timer *timer)
{
    (void)timer;
    flush();
}

static bool is_printable(const struct inspector_message *parcel)
{
    for (size_t i = 0; i < INSPECTOR_TEXTS; i++)
        for (const char *at = parcel->texts[i]; *at; at++)
            if ((*at < ' ' || *at > '~') && !(*at == '\n' && parcel->type == INSPECTOR_READY))
                return false;
    return true;
}

/* False if there is none. */
static bool receive(char bytes[INSPECTOR_LIMIT], struct inspector_message *parcel)
{
    ssize_t length = fdpass_receive(watch.fd, bytes, INSPECTOR_LIMIT, NULL);

    if (length > 0 && inspector_decode(bytes, (size_t)length, parcel) && is_printable(parcel))
        return true;
    if (length >= 0 || (errno != EAGAIN && errno != ECONNRESET))
        lose();
    return false;
}

static void on_ready(struct watch *ready, uint32_t events)
{
    char bytes[INSPECTOR_LIMIT];
    struct inspector_message parcel;

    (void)ready;
    if (events & EPOLLOUT)
        flush();
    for (int i = 0; i < READS_PER_TURN && inspector && receive(bytes, &parcel); i++)
        if (!pass_on(&parcel))
            lose();
}

static _Noreturn void become_inspector(int program, int socket)
{
    struct rlimit files;

    /* Signals from the terminal are for the box. */
    setsid();
    process_reset_signals();
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    process_exec(program, (char *[]){(char[]){PROGRAM}, NULL}, socket);
}

void inspect_link_start(void)
{
    if (inspector || finishing)
        return;
    autoclose int program = install_open_helper(PROGRAM);
    int ends[2];

    fdpass_pair(ends);
    pid_t child = fork();
    if (child < 0)
        die_errno("cannot start the inspector");
    if (child == 0)
        become_inspector(program, ends[1]);
    inspector = child;
    close(ends[1]);
    watch = (struct watch){.fd = ends[0], .ready = on_ready};
    retry.fire = on_retry;
    if (fcntl(watch.fd, F_SETFL, O_NONBLOCK) < 0)
        die_errno("cannot set up the inspector's socket");
}

void inspect_link_send(const struct inspector_message *parcel, struct fdpass_fds *fds)
{
    char bytes[INSPECTOR_LIMIT];

    inspect_link_start();
    size_t length = inspector_encode(parcel, bytes);
    struct letter *letter = xcalloc(1, sizeof(*letter) + length);

    letter->length = length;
    memcpy(letter->bytes, bytes, length);
    explicit_bzero(bytes, length);
    if (fds)
        letter->fds = *fds;
    *after_last = letter;
    after_last = &letter->next;
    backlog++;
    if (inspector)
        flush();
    else
        drop_first();
}

char *inspect_link_await(bool (*received)(const struct inspector_message *parcel))
{
    char bytes[INSPECTOR_LIMIT];
    struct inspector_message parcel;

    for (flush(); !receive(bytes, &parcel); flush()) {
        if (!loop_await(watch.fd, first ? POLLIN | POLLOUT : POLLIN, READY_MS))
            die("the inspector did not start in time");
    }
    if (parcel.type != INSPECTOR_READY)
        lose();
    pass_on = received;
    flush();
    return xstrdup(parcel.texts[0]);
}

void inspect_link_finish(void)
{
    finishing = true;
    reap();
}
