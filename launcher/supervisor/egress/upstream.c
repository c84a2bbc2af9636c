#include "supervisor/egress/upstream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REPLY_MS = 60000,
    MAX_HEAD_BYTES = 16384,
    STATUS_NEEDS_CREDENTIALS = 407,
};

void upstream_cancel(struct tunnel *tunnel)
{
    if (!tunnel->proxy)
        return;
    resolve_cancel(&tunnel->request);
    dial_cancel(&tunnel->dial);
    loop_cancel(&tunnel->deadline);
    loop_close(&tunnel->watch);
    text_free(&tunnel->head);
}

static void fail(struct tunnel *tunnel, const char *what, const char *detail)
{
    autofree char *error = xasprintf("the proxy %s %s: %s", tunnel->proxy->label, what, detail);

    upstream_cancel(tunnel);
    tunnel->done(tunnel, -1, error);
}

static void conclude(struct tunnel *tunnel)
{
    unsigned status = proxy_reply_status(tunnel->head.data, tunnel->head.length);
    struct destination to = tunnel->to;

    if (status / 100 == 2) {
        loop_watch(&tunnel->watch, 0);
        int fd = take_fd(&tunnel->watch.fd);
        upstream_cancel(tunnel);
        tunnel->done(tunnel, fd, NULL);
    } else if (status == STATUS_NEEDS_CREDENTIALS) {
        fail(tunnel, "answered 407",
             tunnel->proxy->credentials ? "it did not accept the user and password as Basic"
                                        : "it wants http://USER:PASSWORD@ before its name");
    } else if (status == 0) {
        fail(tunnel, "failed", "its reply is not HTTP");
    } else {
        autofree char *what = xasprintf("answered %u", status);
        autofree char *detail =
            xasprintf("it gave no tunnel to %s, port %u",
                      to.name ? to.name : address_format(to.address).text, to.port);
        fail(tunnel, what, detail);
    }
}

static bool is_whole(const struct text *head)
{
    const char *end = head->data + head->length;

    return head->length >= 3 && end[-1] == '\n' &&
           (end[-2] == '\n' || (end[-2] == '\r' && end[-3] == '\n'));
}

/* What follows the head is the server's greeting, and must stay in the socket. */
static void on_reply(struct watch *watch, uint32_t events)
{
    struct tunnel *tunnel = CONTAINER_OF(watch, struct tunnel, watch);
    char bytes[1024];
    ssize_t count = recv(watch->fd, bytes, sizeof(bytes), MSG_PEEK);
    ssize_t used = 0;

    (void)events;
    if (count < 0 && errno == EAGAIN)
        return;
    while (used < count && !is_whole(&tunnel->head))
        text_add_bytes(&tunnel->head, &bytes[used++], 1);
    if (count <= 0 || recv(watch->fd, bytes, (size_t)used, 0) != used)
        fail(tunnel, "failed", "it closed the connection");
    else if (is_whole(&tunnel->head))
        conclude(tunnel);
    else if (tunnel->head.length > MAX_HEAD_BYTES)
        fail(tunnel, "failed", "its reply has no end");
}

static void on_deadline(struct timer *timer)
{
    fail(CONTAINER_OF(timer, struct tunnel, deadline), "failed", "it did not answer in a minute");
}

static void on_dialled(struct dial *dial, int fd, int cause)
{
    struct tunnel *tunnel = CONTAINER_OF(dial, struct tunnel, dial);
    autofree char *request = proxy_request(tunnel->proxy, tunnel->to);

    tunnel->watch.fd = fd;
    if (fd < 0)
        fail(tunnel, "cannot be reached", strerror(cause));
    else if (send(fd, request, strlen(request), MSG_NOSIGNAL) != (ssize_t)strlen(request) ||
             !loop_watch(&tunnel->watch, EPOLLIN))
        fail(tunnel, "failed", "the request could not be sent");
    else
        loop_after(&tunnel->deadline, REPLY_MS);
}

static void on_resolved(struct resolve_request *request, const struct resolved *result)
{
    struct tunnel *tunnel = CONTAINER_OF(request, struct tunnel, request);

    if (result->error)
        fail(tunnel, "cannot be found", result->error);
    else
        dial_start(&tunnel->dial, result->addresses, result->count, tunnel->proxy->port);
}

void upstream_open(struct tunnel *tunnel, const struct proxy *proxy, struct destination to)
{
    struct address address;

    tunnel->proxy = proxy;
    tunnel->to = to;
    tunnel->request.done = on_resolved;
    tunnel->dial.done = on_dialled;
    tunnel->watch = (struct watch){.fd = -1, .ready = on_reply};
    tunnel->deadline.fire = on_deadline;
    if (address_parse(proxy->host, &address))
        dial_start(&tunnel->dial, &address, 1, proxy->port);
    else
        resolve_start(&tunnel->request, proxy->host, true);
}
