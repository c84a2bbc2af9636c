/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/upstream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/table.h"
#include "policy/decide.h"
#include "supervisor/events/emit.h"

enum {
    REPLY_MS = 60000,
    MAX_REMEMBERED = 1024,
};

_Static_assert(BASE64_LENGTH(PROXY_MAX_URL) < PROXY_CLIENT_TEXT_SIZE, "a login must fit");

/* The HTTP servers to which the proxy has forbidden a tunnel, so that it is asked only once. */
static struct table forbidden;

static void end_attempt(struct tunnel *tunnel)
{
    resolve_cancel(&tunnel->request);
    dial_cancel(&tunnel->dial);
    loop_cancel(&tunnel->deadline);
    loop_close(&tunnel->watch);
    handshake_free(&tunnel->handshake);
}

void upstream_cancel(struct tunnel *tunnel)
{
    if (tunnel->stage == TUNNEL_UNUSED)
        return;
    end_attempt(tunnel);
    proxy_link_forget(&tunnel->leg);
    release_memory(&tunnel->refusal);
}

static char *describe(const struct tunnel *tunnel, const char *what)
{
    return xasprintf("the proxy %s %s", tunnel->proxy->label, what);
}

static void PRINTF_LIKE(2, 3) fail(struct tunnel *tunnel, const char *format, ...)
{
    autotext struct text what = {0};
    va_list args;

    va_start(args, format);
    text_vprintf(&what, format, args);
    va_end(args);
    autofree char *error = describe(tunnel, text_string(&what));
    upstream_cancel(tunnel);
    tunnel->done(tunnel, -1, error);
}

static void succeed(struct tunnel *tunnel)
{
    loop_watch(&tunnel->watch, 0);
    int fd = take_fd(&tunnel->watch.fd);

    end_attempt(tunnel);
    tunnel->stage = TUNNEL_OPEN;
    tunnel->done(tunnel, fd, NULL);
}

static void reach_proxy(struct tunnel *tunnel)
{
    struct address address;

    tunnel->stage = TUNNEL_DIALLING;
    if (address_parse(tunnel->proxy->host, &address))
        dial_start(&tunnel->dial, &address, 1, tunnel->proxy->port);
    else
        resolve_start(&tunnel->request, tunnel->proxy->host, true);
}

static void send_requests_instead(struct tunnel *tunnel)
{
    autofree char *subject = decide_subject(tunnel->to);

    if (tunnel->check != GATEWAY_CHECK_HTTP)
        tunnel->refusal = describe(tunnel, tunnel->handshake.failure);
    else if (forbidden.count < MAX_REMEMBERED)
        table_put_string(&forbidden, subject, &forbidden);
    end_attempt(tunnel);
    proxy_link_forget(&tunnel->leg);
    tunnel->sends_requests = true;
    reach_proxy(tunnel);
}

/* Each message is short, and follows the reply to the last, so the socket has room for it. */
static void send_output(struct tunnel *tunnel)
{
    struct text *output = &tunnel->handshake.output;

    if (output->length > 0 && send(tunnel->watch.fd, output->data, output->length, MSG_NOSIGNAL) !=
                                  (ssize_t)output->length)
        fail(tunnel, "failed: the request could not be sent");
    else
        text_clear(output);
}

/* What follows the reply is the server's greeting, and must stay in the socket. */
static void on_reply(struct watch *watch, uint32_t events)
{
    struct tunnel *tunnel = CONTAINER_OF(watch, struct tunnel, watch);
    enum handshake_result result = HANDSHAKE_GOES_ON;
    char bytes[1024];
    ssize_t count = recv(watch->fd, bytes, sizeof(bytes), MSG_PEEK);
    ssize_t used = 0;

    (void)events;
    if (count < 0 && errno == EAGAIN)
        return;
    while (used < count && result == HANDSHAKE_GOES_ON && tunnel->handshake.output.length == 0)
        result = handshake_take(&tunnel->handshake, bytes[used++]);
    if (count <= 0 || recv(watch->fd, bytes, (size_t)used, 0) != used)
        fail(tunnel, "failed: it closed the connection");
    else if (result == HANDSHAKE_GOES_ON)
        send_output(tunnel);
    else if (result == HANDSHAKE_DONE)
        succeed(tunnel);
    else if (result == HANDSHAKE_FORBIDDEN &&
             proxy_route_use(tunnel->to.port, tunnel->check) != PROXY_FOR_TLS)
        send_requests_instead(tunnel);
    else
        fail(tunnel, "%s", tunnel->handshake.failure);
}

static void ask_for_tunnel(struct tunnel *tunnel)
{
    tunnel->stage = TUNNEL_ASKING;
    tunnel->handshake = (struct handshake){.proxy = tunnel->proxy, .to = tunnel->to};
    handshake_begin(&tunnel->handshake);
    if (loop_watch(&tunnel->watch, EPOLLIN))
        send_output(tunnel);
    else
        fail(tunnel, "cannot be used: %s", strerror(errno));
}

static void on_leg_closed(struct tunnel *tunnel, const struct proxy_client_message *message)
{
    autofree char *cause = string_escaped(message->text);

    if (tunnel->stage == TUNNEL_AWAITING_LEG) {
        fail(tunnel, "failed: %s", *cause ? cause : "it closed the connection");
    } else if (tunnel->stage == TUNNEL_OPEN) {
        if (tunnel->refusal && (message->flags & PROXY_CLIENT_NO_REQUEST))
            event_trouble("%s", tunnel->refusal);
        tunnel->closed(tunnel, message->flags & PROXY_CLIENT_LOST, message->sent);
    }
}

static void on_leg(struct proxy_leg *leg, const struct proxy_client_message *message)
{
    struct tunnel *tunnel = CONTAINER_OF(leg, struct tunnel, leg);

    if (message->type == PROXY_CLIENT_CLOSED)
        on_leg_closed(tunnel, message);
    else if (message->type == PROXY_CLIENT_NEEDS_LOGIN)
        event_trouble("the proxy %s answered 407: %s", tunnel->proxy->label,
                      handshake_login_fault(tunnel->proxy));
    else if (message->type == PROXY_CLIENT_RESET && tunnel->stage == TUNNEL_OPEN)
        tunnel->reset(tunnel);
    else if (message->type == PROXY_CLIENT_RESET)
        proxy_link_cut(leg);
    else if (tunnel->stage == TUNNEL_AWAITING_LEG)
        (tunnel->sends_requests ? succeed : ask_for_tunnel)(tunnel);
}

static struct proxy_client_place place_of(struct destination to)
{
    struct proxy_client_place place = {.address = to.address, .port = to.port};

    string_copy(place.name, sizeof(place.name), to.name ? to.name : "");
    return place;
}

static void open_leg(struct tunnel *tunnel, int fd)
{
    const struct proxy *proxy = tunnel->proxy;
    struct destination place = {.port = proxy->port};
    struct proxy_client_message order = {.flags = proxy->scheme->tls ? PROXY_CLIENT_TLS : 0};

    place.name = address_parse(proxy->host, &place.address) ? NULL : proxy->host;
    order.proxy = place_of(place);
    if (tunnel->sends_requests) {
        autofree char *credentials = proxy_basic_credentials(proxy);

        order.server = place_of(tunnel->to);
        string_copy(order.text, sizeof(order.text), credentials ? credentials : "");
        order.flags |= PROXY_CLIENT_REQUESTS;
        if (proxy_route_use(tunnel->to.port, tunnel->check) != PROXY_FOR_HTTP)
            order.flags |= PROXY_CLIENT_GUESSED;
    }
    tunnel->stage = TUNNEL_AWAITING_LEG;
    tunnel->watch.fd = proxy_link_open(&tunnel->leg, &order, fd);
    if (tunnel->watch.fd < 0)
        fail(tunnel, "needs agentjail-proxy-client, which cannot start: %s", strerror(errno));
}

static void on_deadline(struct timer *timer)
{
    fail(CONTAINER_OF(timer, struct tunnel, deadline), "failed: it did not answer in a minute");
}

static void on_dialled(struct dial *dial, int fd, int cause)
{
    struct tunnel *tunnel = CONTAINER_OF(dial, struct tunnel, dial);

    if (fd < 0) {
        fail(tunnel, "cannot be reached: %s", strerror(cause));
        return;
    }
    loop_after(&tunnel->deadline, REPLY_MS);
    if (tunnel->proxy->scheme->tls || tunnel->sends_requests) {
        open_leg(tunnel, fd);
    } else {
        tunnel->watch.fd = fd;
        ask_for_tunnel(tunnel);
    }
}

static void on_resolved(struct resolve_request *request, const struct resolved *result)
{
    struct tunnel *tunnel = CONTAINER_OF(request, struct tunnel, request);

    if (result->error)
        fail(tunnel, "cannot be found: %s", result->error);
    else
        dial_start(&tunnel->dial, result->addresses, result->count, tunnel->proxy->port);
}

void upstream_open(struct tunnel *tunnel)
{
    autofree char *subject = decide_subject(tunnel->to);

    tunnel->request.done = on_resolved;
    tunnel->dial.done = on_dialled;
    tunnel->watch = (struct watch){.fd = -1, .ready = on_reply};
    tunnel->deadline.fire = on_deadline;
    tunnel->leg.heard = on_leg;
    tunnel->sends_requests =
        tunnel->check == GATEWAY_CHECK_HTTP && table_get_string(&forbidden, subject);
    reach_proxy(tunnel);
}
