#include "gateway/overflow.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/msgq.h"
#include "base/report.h"
#include "gateway/pipe_pool.h"
#include "gateway/uplink.h"

enum {
    MAX_ANNEXES = 16,
    AMPLE_DESCRIPTORS = 2 * WIRE_MAX_CONNECTIONS + 4096, /* the rest are for listeners */
};

struct annex {
    struct link link;
    const struct annex_roles *roles;
    size_t connections;
};

static struct annex annexes[MAX_ANNEXES];
static int descriptor_limit; /* zero where it is ample */
static bool crowded;

bool annex_init(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= AMPLE_DESCRIPTORS)
        return false;
    descriptor_limit = (int)limit.rlim_cur;
    signal(SIGCHLD, SIG_IGN);
    return true;
}

void annex_note(int fd)
{
    crowded |= descriptor_limit > 0 && fd >= descriptor_limit / 4 * 3;
}

struct annex *annex_wanted(void)
{
    bool wanted = crowded;

    crowded = false;
    for (size_t i = 0; wanted && i < MAX_ANNEXES; i++)
        if (annexes[i].connections == 0)
            return &annexes[i];
    return NULL;
}

static void close_all_but(const annex_fds *fds, int socket)
{
    autofree bool *kept = xcalloc((size_t)descriptor_limit, sizeof(*kept));

    vec_each (fd, fds)
        kept[*fd] = true;
    for (int fd = STDERR_FILENO + 1; fd < descriptor_limit; fd++)
        if (!kept[fd] && fd != socket)
            close(fd);
}

/* It ends when the gateway closes its end of `socket`. */
static _Noreturn void become_annex(struct annex *annex, const annex_fds *fds, int socket)
{
    close_all_but(fds, socket);
    loop_init();
    conduit_forget_all();
    if (write(socket, "", 1) != 1)
        _exit(EXIT_FAILED);
    uplink_open(socket, annex->roles->ordered);
    annex->roles->begin();
    for (;;) {
        uplink_flush();
        loop_turn();
    }
}

static void on_message(struct link *link, const struct wire_message *message, int fd)
{
    struct annex *annex = CONTAINER_OF(link, struct annex, link);

    release_fd(&fd);
    if (message->type != WIRE_CLOSED) {
        uplink_send(message);
        return;
    }
    annex->roles->closed(message);
    if (--annex->connections == 0)
        link_close(link);
}

static void on_end(struct link *link)
{
    (void)link;
    die("an annex of the gateway has failed");
}

bool annex_open(struct annex *annex, const annex_fds *fds, const struct annex_roles *roles)
{
    int ends[2];
    char byte;

    if (fds->count < (size_t)descriptor_limit / 4 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return false;
    *annex = (struct annex){.link = {.received = on_message, .ended = on_end}, .roles = roles};
    /* The C library's fork() makes other calls too, which differ from one library to the next. */
    long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        become_annex(annex, fds, ends[1]);
    close(ends[1]);
    /* Until the child has let go of our other sockets, closing one would leave it in the loop. */
    if (child < 0 || read(ends[0], &byte, 1) != 1) {
        close(ends[0]);
        return false;
    }
    annex->connections = fds->count / 2;
    link_open(&annex->link, ends[0]);
    return true;
}

void annex_order(struct annex *annex, enum wire_type type, uint32_t id)
{
    link_send(&annex->link, &(struct wire_message){.type = type, .id = id}, -1);
}

void annex_finish_all(void)
{
    for (size_t i = 0; i < MAX_ANNEXES; i++)
        link_send(&annexes[i].link, &(struct wire_message){.type = WIRE_FINISH}, -1);
}

void annex_flush_all(void)
{
    for (size_t i = 0; i < MAX_ANNEXES; i++)
        link_flush(&annexes[i].link);
}

bool annex_any_open(void)
{
    for (size_t i = 0; i < MAX_ANNEXES; i++)
        if (annexes[i].connections > 0)
            return true;
    return false;
}
