/* SPDX-License-Identifier: MIT */
/* The C library's syslog() waits for a stalled daemon, and hides that a message was lost. */
#include "supervisor/events/system_log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/report.h"

enum {
    MOST_QUEUED = 4 << 20,
    LONGEST_MESSAGE = 64 << 10,
    DRAIN_MS = 2000,
};

static struct watch daemon_link = {.fd = -1};
static bool wanted;
static struct text queue; /* messages, each ended by a NUL */
static size_t sent;       /* of `queue` */
static bool is_stream;
static uint64_t lost;
static int lost_cause;

static bool connect_as(int type)
{
    struct sockaddr_un address = {AF_UNIX, "/dev/log"};
    autoclose int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return false;
    loop_close(&daemon_link);
    daemon_link.fd = take_fd(&fd);
    is_stream = type == SOCK_STREAM;
    return true;
}

static bool connect_to_daemon(void)
{
    return connect_as(SOCK_DGRAM) || (errno == EPROTOTYPE && connect_as(SOCK_STREAM));
}

static ssize_t send_next(void)
{
    const char *message = queue.data + sent;
    ssize_t count = send(daemon_link.fd, message, strlen(message) + is_stream, MSG_NOSIGNAL);

    return count < 0 || is_stream ? count : count + 1;
}

static void flush(void)
{
    while (sent < queue.length) {
        ssize_t count = send_next();

        /* The daemon may have been restarted. */
        if (count < 0 && errno != EAGAIN && connect_to_daemon())
            count = send_next();
        if (count < 0 && errno == EAGAIN)
            return;
        if (count < 0) {
            lost++;
            lost_cause = errno;
        }
        sent += count < 0 ? strlen(queue.data + sent) + 1 : (size_t)count;
    }
    text_clear(&queue);
    sent = 0;
}

static void on_room(struct watch *watch, uint32_t events)
{
    (void)events;
    flush();
    loop_watch(watch, queue.length > 0 ? EPOLLOUT : 0);
}

bool system_log_open(void)
{
    daemon_link.ready = on_room;
    daemon_link.urgent = true;
    return wanted = wanted || connect_to_daemon();
}

void system_log_add(const struct text *line)
{
    if (!wanted)
        return;
    if (queue.length > MOST_QUEUED) {
        lost++;
        lost_cause = ETIMEDOUT;
        return;
    }
    size_t length = line->length - strlen("{\n");

    text_printf(&queue, "<%d>agentjail[%d]: {\"uid\":%u,%.*s", LOG_USER | LOG_INFO, getpid(),
                getuid(), (int)(length < LONGEST_MESSAGE ? length : LONGEST_MESSAGE),
                line->data + 1);
    text_add_bytes(&queue, "", 1);
    on_room(&daemon_link, 0);
}

void system_log_close(void)
{
    if (!wanted)
        return;
    loop_watch(&daemon_link, 0);
    for (flush(); queue.length > 0 && loop_await(daemon_link.fd, POLLOUT, DRAIN_MS);)
        flush();
    for (; sent < queue.length; sent += strlen(queue.data + sent) + 1) {
        lost++;
        lost_cause = ETIMEDOUT;
    }
    if (lost > 0)
        report("--syslog: the system's log did not take %" PRIu64 " of the events: %s", lost,
               strerror(lost_cause));
    wanted = false;
    loop_close(&daemon_link);
}
