/* SPDX-License-Identifier: MIT */
#include "gateway/connection.h"

#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/relay/relay.h"
#include "base/report.h"
#include "base/text.h"
#include "formats/net/sni.h"
#include "gateway/acceptor.h"
#include "gateway/cache.h"
#include "gateway/filters.h"
#include "gateway/overflow.h"
#include "gateway/parent.h"

enum {
    FIRST_BYTES_MS = 30000,
    REFUSED_MS = 2000,
    /* At exit, a dial with nothing to deliver gets this long to finish, so that it is logged. */
    IDLE_DIAL_MS = 100,
    FIRST_DRAIN_MS = 1,
    LONGEST_DRAIN_MS = 256,
};

enum stage {
    STAGE_CLASSIFYING,
    STAGE_CHECKING,
    STAGE_DIALLING,
    STAGE_RELAYING,
    STAGE_REFUSED,   /* relaying, with a deadline */
    STAGE_ABANDONED, /* closed, but for the answer to its DIAL */
    STAGE_MOVED,     /* to an overflow process */
};

struct gateway_connection {
    struct relay relay;
    struct parent_question question;
    struct timer timer;
    struct address address;
    uint16_t port;
    uint32_t id;
    enum stage stage;
    enum gateway_check check;
    char *name;
    struct http_check *http;    /* with GATEWAY_CHECK_HTTP */
    struct name_finder *finder; /* with GATEWAY_CHECK_NONE */
    struct overflow *overflow;
    unsigned drain_ms;
    bool dialled;
    bool connected; /* the supervisor expects a CLOSED */
    bool reported;
    bool awaits_name_verdict; /* for a host that `finder` found */
};

static struct ids connections;
static size_t abandoned;
static bool finishing;

static void release(struct gateway_connection *connection)
{
    abandoned -= connection->stage == STAGE_ABANDONED;
    loop_cancel(&connection->timer);
    ids_release(&connections, connection->id);
    free(connection->http);
    if (connection->finder)
        name_finder_free(connection->finder);
    free(connection->finder);
    free(connection->name);
    free(connection);
}

static void destroy(struct gateway_connection *connection, bool reset)
{
    struct relay *relay = &connection->relay;
    bool lost = relay->server.watch.fd >= 0 && relay_would_lose(relay);

    if (connection->connected)
        parent_send(&(struct gateway_message){
            .type = GATEWAY_CLOSED,
            .status = lost ? GATEWAY_FAILED : GATEWAY_OK,
            .detail = connection->finder && !connection->finder->named_origin,
            .id = connection->id,
            .bytes_out = lost ? relay_sent(relay) : relay->out.delivered,
            .bytes_in = relay->in.delivered});
    if (!connection->dialled)
        parent_send(&(struct gateway_message){
            .type = GATEWAY_UNUSED, .address = connection->address, .port = connection->port});
    /* A reset keeps the server from taking a truncated upload for a complete one. */
    relay_close(relay, reset || lost);
    release(connection);
}

/* Reports bytes that reached no server, unless the client is still there to see the reset. */
static void report_undialled(const struct gateway_connection *connection)
{
    const struct relay *relay = &connection->relay;

    if ((finishing || relay->client.hung_up) && connection->check != GATEWAY_CHECK_TLS &&
        relay_would_lose(relay))
        parent_send(&(struct gateway_message){
            .type = GATEWAY_LOST, .address = connection->address, .port = connection->port});
}

static void report_once(struct gateway_connection *connection, enum gateway_refusal refusal,
                        const char *name)
{
    if (!connection->reported)
        parent_refused(refusal, connection->address, connection->port, name);
    connection->reported = true;
}

static void refuse(struct gateway_connection *connection, enum gateway_refusal refusal,
                   const char *name)
{
    report_once(connection, refusal, name);
    destroy(connection, true);
}

static void report_verdict(struct gateway_connection *connection)
{
    const struct http_check *http = connection->http;

    if (http && http->verdict == HTTP_CHECK_NOT_HTTP)
        report_once(connection, GATEWAY_REFUSED_NOT_HTTP, NULL);
    else if (http && http->verdict == HTTP_CHECK_WRONG_HOST)
        report_once(connection, GATEWAY_REFUSED_WRONG_HOST, http->named_host);
}

static void report_name(struct gateway_connection *connection)
{
    const struct name_finder *finder = connection->finder;

    if (!finder || !finder->waiting || connection->awaits_name_verdict)
        return;
    struct gateway_message message = {
        .type = GATEWAY_HOST_FOUND, .id = connection->id, .port = finder->port};
    string_copy(message.name, sizeof(message.name), finder->name);
    parent_send(&message);
    connection->awaits_name_verdict = true;
}

static void follow_relay(struct gateway_connection *connection, enum relay_state state)
{
    report_verdict(connection);
    report_name(connection);
    if (state == RELAY_ENDED || state == RELAY_BROKEN) {
        destroy(connection, state == RELAY_BROKEN);
    } else if (state == RELAY_DRAINING) {
        connection->stage = STAGE_RELAYING;
        loop_after(&connection->timer, connection->drain_ms);
    } else if (state == RELAY_REFUSED && connection->stage != STAGE_REFUSED) {
        connection->stage = STAGE_REFUSED;
        loop_after(&connection->timer, REFUSED_MS);
    }
}

static void run_relay(struct gateway_connection *connection)
{
    follow_relay(connection, relay_run(&connection->relay));
}

static void start_relay(struct gateway_connection *connection)
{
    connection->stage = STAGE_RELAYING;
    loop_cancel(&connection->timer);
    run_relay(connection);
}

/* A ClientHello is of no use once its sender is dead. */
static void limit_idle_dial(struct gateway_connection *connection)
{
    char byte;

    if (connection->check == GATEWAY_CHECK_TLS ||
        (connection->check == GATEWAY_CHECK_NONE &&
         endpoint_receive(&connection->relay.client, &byte, 1, MSG_PEEK) == 0))
        loop_after(&connection->timer, IDLE_DIAL_MS);
}

static void dial(struct gateway_connection *connection)
{
    connection->stage = STAGE_DIALLING;
    connection->dialled = true;
    loop_cancel(&connection->timer);
    parent_send(&(struct gateway_message){.type = GATEWAY_DIAL,
                                          .detail = connection->check,
                                          .id = connection->id,
                                          .address = connection->address,
                                          .port = connection->port});
    if (finishing)
        limit_idle_dial(connection);
}

/* The hello is only peeked at, so the socket is still as the client left it. */
static void check_tls(struct gateway_connection *connection, bool out_of_time)
{
    static uint8_t bytes[SNI_LIMIT];
    struct endpoint *client = &connection->relay.client;
    ssize_t length = endpoint_receive(client, bytes, sizeof(bytes), MSG_PEEK);
    bool last_chance = out_of_time || client->hung_up;
    const struct origin origin = {connection->name, connection->address, connection->port};
    char name[HOSTNAME_SIZE];

    if (length <= 0) {
        if (last_chance || length == 0)
            destroy(connection, false);
        return;
    }
    enum sni_result result = sni_parse(bytes, (size_t)length, name);
    if (result == SNI_INCOMPLETE && !last_chance)
        return;
    if (result == SNI_INCOMPLETE || result == SNI_MALFORMED)
        refuse(connection, GATEWAY_REFUSED_NOT_TLS, NULL);
    else if (result == SNI_MISNAMED ||
             !(string_equal(name, origin.name) || string_equal(name, origin_host(&origin))))
        refuse(connection, GATEWAY_REFUSED_WRONG_SNI, name);
    else
        dial(connection);
}

static void check_http(struct gateway_connection *connection, bool out_of_time)
{
    struct half_relay *requests = &connection->relay.out;

    half_relay_pump(requests);
    report_verdict(connection);
    if (half_relay_has_output(requests))
        dial(connection);
    else if (connection->http->verdict != HTTP_CHECK_PASSING)
        start_relay(connection);
    else if (out_of_time && requests->length > 0)
        refuse(connection, GATEWAY_REFUSED_NOT_HTTP, NULL);
    else if (out_of_time || half_relay_is_done(requests))
        destroy(connection, false);
}

static void advance(struct gateway_connection *connection, bool out_of_time)
{
    if (connection->stage == STAGE_RELAYING || connection->stage == STAGE_REFUSED)
        run_relay(connection);
    else if (connection->stage == STAGE_CHECKING && connection->check == GATEWAY_CHECK_TLS)
        check_tls(connection, out_of_time);
    else if (connection->stage == STAGE_CHECKING)
        check_http(connection, out_of_time);
}

static void on_client(struct watch *watch, uint32_t events)
{
    struct gateway_connection *connection =
        CONTAINER_OF(watch, struct gateway_connection, relay.client.watch);

    endpoint_note(&connection->relay.client, events);
    advance(connection, false);
}

static void on_server(struct watch *watch, uint32_t events)
{
    struct gateway_connection *connection =
        CONTAINER_OF(watch, struct gateway_connection, relay.server.watch);

    endpoint_note(&connection->relay.server, events);
    advance(connection, false);
}

static void on_timer(struct timer *timer)
{
    struct gateway_connection *connection = CONTAINER_OF(timer, struct gateway_connection, timer);

    if (connection->stage == STAGE_REFUSED) {
        destroy(connection, false);
    } else if (connection->stage == STAGE_DIALLING) {
        relay_close(&connection->relay, true);
        connection->stage = STAGE_ABANDONED;
        abandoned++;
    } else {
        if (connection->drain_ms < LONGEST_DRAIN_MS)
            connection->drain_ms *= 2;
        advance(connection, true);
    }
}

static void follow_route(struct gateway_connection *connection, const struct gateway_message *route)
{
    struct relay *relay = &connection->relay;

    if (route->status != GATEWAY_OK || route->detail > GATEWAY_CHECK_HTTP) {
        destroy(connection, true);
        return;
    }
    if (!endpoint_open(&relay->client, relay->client.watch.fd)) {
        refuse(connection, GATEWAY_REFUSED_TOO_MANY, NULL);
        return;
    }
    connection->check = route->detail;
    connection->name = xstrdup(route->name);
    const struct origin origin = {connection->name, connection->address, connection->port};
    if (connection->check == GATEWAY_CHECK_HTTP) {
        connection->http = xcalloc(1, sizeof(*connection->http));
        connection->http->origin = origin;
        filters_check_http(relay, connection->http);
    } else if (connection->check == GATEWAY_CHECK_NONE) {
        connection->finder = xcalloc(1, sizeof(*connection->finder));
        connection->finder->origin = origin;
        filters_find_names(relay, connection->finder);
    }
    if (finishing)
        relay_client_died(relay);
    if (connection->check == GATEWAY_CHECK_NONE) {
        dial(connection);
    } else {
        connection->stage = STAGE_CHECKING;
        loop_after(&connection->timer, FIRST_BYTES_MS);
        /* They are usually here already, and their event would take another turn. */
        relay->client.readable = true;
        advance(connection, false);
    }
}

static void compose_classify(struct parent_question *question, struct gateway_message *message)
{
    const struct gateway_connection *connection =
        CONTAINER_OF(question, struct gateway_connection, question);

    message->type = GATEWAY_CLASSIFY;
    message->address = connection->address;
    message->port = connection->port;
}

static void on_route(struct parent_question *question, const struct gateway_message *route)
{
    struct gateway_connection *connection =
        CONTAINER_OF(question, struct gateway_connection, question);

    cache_put_route(connection->address, connection->port, route);
    follow_route(connection, route);
}

static enum acceptor_result take_client(struct acceptor *acceptor)
{
    struct acceptor_client client;
    bool has_room = ids_in_use(&connections) < GATEWAY_MAX_CONNECTIONS;
    enum acceptor_result result = acceptor_accept(acceptor, has_room, &client);

    if (client.fd < 0)
        return result;
    overflow_note(client.fd);
    struct gateway_connection *connection = xcalloc(1, sizeof(*connection));
    relay_init(&connection->relay);
    connection->relay.client.watch = (struct watch){.fd = client.fd, .ready = on_client};
    connection->relay.server.watch.ready = on_server;
    connection->question =
        (struct parent_question){.compose = compose_classify, .answered = on_route};
    connection->timer.fire = on_timer;
    connection->address = client.address;
    connection->port = client.port;
    connection->id = ids_take(&connections, connection);
    connection->drain_ms = FIRST_DRAIN_MS;

    const struct gateway_message *route = cache_route(client.address, client.port);
    if (route)
        follow_route(connection, route);
    else
        parent_ask(&connection->question);
    return result;
}

void connection_add_listener(int fd)
{
    acceptor_add(fd, GATEWAY_SOCKET_LISTENER, take_client);
}

void connection_connected(const struct gateway_message *message, int fd)
{
    struct gateway_connection *connection = ids_owner(&connections, message->id);
    autoclose int server = fd;

    if (!connection ||
        (connection->stage != STAGE_DIALLING && connection->stage != STAGE_ABANDONED))
        return;
    bool wanted = connection->stage == STAGE_DIALLING;
    connection->connected = message->status == GATEWAY_OK;
    overflow_note(server);

    if (wanted && connection->connected) {
        if (server >= 0 && endpoint_open(&connection->relay.server, take_fd(&server)))
            start_relay(connection);
        else
            refuse(connection, GATEWAY_REFUSED_TOO_MANY, NULL);
    } else if (wanted && message->status == GATEWAY_DENIED && connection->http) {
        http_check_deny(connection->http);
        half_relay_discard(&connection->relay.out);
        start_relay(connection);
    } else {
        if (wanted && message->status == GATEWAY_FAILED)
            report_undialled(connection);
        destroy(connection, true);
    }
}

void connection_cut(uint32_t id)
{
    struct gateway_connection *connection = ids_owner(&connections, id);

    /*
     * If a CUT crossed a CLOSED, the id is free, or belongs to a new connection with no server yet.
     */
    if (connection && connection->stage == STAGE_MOVED)
        overflow_send(connection->overflow, GATEWAY_CUT, id);
    else if (connection && connection->connected)
        destroy(connection, true);
}

void connection_server_reset(uint32_t id)
{
    struct gateway_connection *connection = ids_owner(&connections, id);

    if (connection && connection->stage == STAGE_MOVED) {
        overflow_send(connection->overflow, GATEWAY_SERVER_RESET, id);
    } else if (connection && connection->connected) {
        endpoint_note_reset(&connection->relay.server);
        run_relay(connection);
    }
}

void connection_host_allowed(uint32_t id)
{
    struct gateway_connection *connection = ids_owner(&connections, id);

    if (connection && connection->stage == STAGE_MOVED) {
        overflow_send(connection->overflow, GATEWAY_HOST_ALLOWED, id);
    } else if (connection && connection->awaits_name_verdict) {
        connection->awaits_name_verdict = connection->finder->waiting = false;
        run_relay(connection);
    }
}

static bool can_move(const struct gateway_connection *connection)
{
    return connection && connection->stage == STAGE_RELAYING && relay_can_move(&connection->relay);
}

static void begin_as_overflow(void)
{
    for (uint32_t id = 0; id < connections.owners.count; id++) {
        struct gateway_connection *connection = ids_owner(&connections, id);

        if (can_move(connection) && relay_resume(&connection->relay))
            run_relay(connection);
        else if (can_move(connection))
            refuse(connection, GATEWAY_REFUSED_TOO_MANY, NULL);
        else if (connection)
            ids_release(&connections, id);
    }
}

static void receive_as_overflow(const struct gateway_message *message, int fd)
{
    release_fd(&fd);
    if (message->type == GATEWAY_CUT)
        connection_cut(message->id);
    else if (message->type == GATEWAY_SERVER_RESET)
        connection_server_reset(message->id);
    else if (message->type == GATEWAY_HOST_ALLOWED)
        connection_host_allowed(message->id);
    else
        connection_finish_all();
}

static void on_closed_in_overflow(const struct gateway_message *message)
{
    struct gateway_connection *connection = ids_owner(&connections, message->id);

    if (!connection || connection->stage != STAGE_MOVED)
        die("an overflow process of the gateway closed a connection that it never had");
    parent_send(message);
    release(connection);
}

void connection_make_room(void)
{
    static const struct overflow_callbacks callbacks = {begin_as_overflow, receive_as_overflow,
                                                        on_closed_in_overflow};
    struct overflow *overflow = overflow_wanted();
    overflow_fds fds = {0};

    for (uint32_t id = 0; overflow && id < connections.owners.count; id++) {
        const struct gateway_connection *connection = ids_owner(&connections, id);

        if (can_move(connection)) {
            vec_push(&fds, connection->relay.client.watch.fd);
            vec_push(&fds, connection->relay.server.watch.fd);
        }
    }
    bool moved = overflow && overflow_open(overflow, &fds, &callbacks);
    for (uint32_t id = 0; moved && id < connections.owners.count; id++) {
        struct gateway_connection *connection = ids_owner(&connections, id);

        if (can_move(connection)) {
            loop_cancel(&connection->timer);
            relay_leave(&connection->relay);
            connection->stage = STAGE_MOVED;
            connection->overflow = overflow;
        }
    }
    free(fds.items);
}

/* Bytes that leave the kernel's queue cause no event. */
static void look_for_progress(struct timer *timer)
{
    static uint64_t before;
    uint64_t sent = 0;

    for (uint32_t id = 0; id < connections.owners.count; id++) {
        struct gateway_connection *connection = ids_owner(&connections, id);

        if (connection && connection->stage == STAGE_RELAYING) {
            sent += relay_sent(&connection->relay);
            follow_relay(connection, relay_nudge(&connection->relay));
        }
    }
    if (sent != before)
        parent_send(&(struct gateway_message){.type = GATEWAY_PROGRESS});
    before = sent;
    loop_after(timer, GATEWAY_PROGRESS_MS);
}

void connection_finish_all(void)
{
    static struct timer progress = {.fire = look_for_progress};

    finishing = true;
    loop_after(&progress, GATEWAY_PROGRESS_MS);
    for (uint32_t id = 0; id < connections.owners.count; id++) {
        struct gateway_connection *connection = ids_owner(&connections, id);

        if (!connection || connection->stage == STAGE_CLASSIFYING)
            continue;
        relay_client_died(&connection->relay);
        if (connection->stage == STAGE_DIALLING)
            limit_idle_dial(connection);
        else
            advance(connection, false);
    }
}

void connection_cut_all(void)
{
    for (uint32_t id = 0; id < connections.owners.count; id++) {
        const struct gateway_connection *connection = ids_owner(&connections, id);

        if (connection && connection->stage == STAGE_DIALLING)
            report_undialled(connection);
        connection_cut(id);
    }
}

bool connection_any_open(void)
{
    return ids_in_use(&connections) > abandoned;
}
