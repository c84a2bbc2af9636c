/* SPDX-License-Identifier: MIT */
#include "gateway/overflow.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/relay/pipe_pool.h"
#include "base/report.h"
#include "gateway/parent.h"
#include "proto/gateway_link.h"

enum {
    MAX_OVERFLOWS = 16,
    AMPLE_DESCRIPTORS = 2 * GATEWAY_MAX_CONNECTIONS + 4096, /* the rest are for listeners */
};

struct overflow {
    struct gateway_link link;
    const struct overflow_callbacks *callbacks;
    size_t connections;
};

static struct overflow overflows[MAX_OVERFLOWS];
static int descriptor_limit; /* zero where it is ample */
static bool crowded;

bool overflow_init(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= AMPLE_DESCRIPTORS)
        return false;
    descriptor_limit = (int)limit.rlim_cur;
    signal(SIGCHLD, SIG_IGN);
    return true;
}

void overflow_note(int fd)
{
    crowded |= descriptor_limit > 0 && fd >= descriptor_limit / 4 * 3;
}

struct overflow *overflow_wanted(void)
{
    bool wanted = crowded;

    crowded = false;
    for (size_t i = 0; wanted && i < MAX_OVERFLOWS; i++)
        if (overflows[i].connections == 0)
            return &overflows[i];
    return NULL;
}

static void close_all_but(const overflow_fds *fds, int socket)
{
    autofree bool *kept = xcalloc((size_t)descriptor_limit, sizeof(*kept));

    vec_each (fd, fds)
        kept[*fd] = true;
    for (int fd = STDERR_FILENO + 1; fd < descriptor_limit; fd++)
        if (!kept[fd] && fd != socket)
            close(fd);
}

/* The process exits when the gateway closes its end of `socket`. */
static _Noreturn void become_overflow(struct overflow *overflow, const overflow_fds *fds,
                                      int socket)
{
    close_all_but(fds, socket);
    loop_init();
    pipe_pool_forget_all();
    if (write(socket, "", 1) != 1)
        _exit(EXIT_FAILED);
    parent_open(socket, overflow->callbacks->received);
    overflow->callbacks->begin();
    for (;;) {
        parent_flush();
        loop_turn();
    }
}

static void on_message(struct gateway_link *link, const struct gateway_message *message, int fd)
{
    struct overflow *overflow = CONTAINER_OF(link, struct overflow, link);

    release_fd(&fd);
    if (message->type != GATEWAY_CLOSED) {
        parent_send(message);
        return;
    }
    overflow->callbacks->closed(message);
    if (--overflow->connections == 0)
        msgq_close(&link->queue);
}

static void on_end(struct gateway_link *link)
{
    (void)link;
    die("an overflow process of the gateway has failed");
}

bool overflow_open(struct overflow *overflow, const overflow_fds *fds,
                   const struct overflow_callbacks *callbacks)
{
    int ends[2];
    char byte;

    if (fds->count < (size_t)descriptor_limit / 4 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return false;
    *overflow = (struct overflow){.link = {.received = on_message, .ended = on_end},
                                  .callbacks = callbacks};
    /* The C library's fork() makes other calls too, which differ from one library to the next. */
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        become_overflow(overflow, fds, ends[1]);
    close(ends[1]);
    /* Until the child has let go of our other sockets, closing one would leave it in the loop. */
    if (child < 0 || read(ends[0], &byte, 1) != 1) {
        close(ends[0]);
        return false;
    }
    overflow->connections = fds->count / 2;
    gateway_link_open(&overflow->link, ends[0]);
    return true;
}

void overflow_send(struct overflow *overflow, enum gateway_type type, uint32_t id)
{
    gateway_link_send(&overflow->link, &(struct gateway_message){.type = type, .id = id}, -1);
}

void overflow_finish_all(void)
{
    for (size_t i = 0; i < MAX_OVERFLOWS; i++)
        gateway_link_send(&overflows[i].link, &(struct gateway_message){.type = GATEWAY_FINISH},
                          -1);
}

void overflow_flush_all(void)
{
    for (size_t i = 0; i < MAX_OVERFLOWS; i++)
        msgq_flush(&overflows[i].link.queue);
}

bool overflow_any_open(void)
{
    for (size_t i = 0; i < MAX_OVERFLOWS; i++)
        if (overflows[i].connections > 0)
            return true;
    return false;
}
