#include "inspector/session.h"

#include <stdlib.h>

#include "base/text.h"
#include "proto/gateway_proto.h"
#include "inspector/post.h"
#include "inspector/request.h"
#include "inspector/response.h"
#include "inspector/tls.h"

enum {
    ROUNDS_PER_TURN = 8,
    HANDSHAKE_MS = 30000,
    /* How long a client that is done for, or that has gone, may keep an idle connection. */
    LINGER_MS = 10000,
    /* How many times that, if the server has yet to take some of the client's bytes. */
    MAX_STALLS = 12,
    DRAIN_MS = 20,
};

struct session {
    struct dialogue dialogue;
    struct timer resume;
    struct timer handshake;
    struct timer linger;
    uint64_t sent; /* when `linger` last fired */
    unsigned stalls;
    bool client_is_gone;
    bool lingering;
    char name[HOSTNAME_SIZE];
};

static VEC(struct session *) sessions; /* by id */

static bool holds_requests(const struct dialogue *dialogue)
{
    return !dialogue->closing &&
           (buffer_length(&dialogue->client.in) > 0 || end_has_unread(&dialogue->client.end));
}

static void destroy(struct session *session, enum parcel_fault fault)
{
    struct dialogue *dialogue = &session->dialogue;
    uint32_t id = dialogue->id;
    bool lost = !fault && holds_requests(dialogue);

    dialogue_free(dialogue);
    if (lost || stream_lost_output(&dialogue->server))
        fault = PARCEL_UNDELIVERED;
    post_send(&(struct parcel){
        .type = PARCEL_CLOSED, .id = id, .fault = fault, .sent = stream_sent(&dialogue->server)});
    loop_cancel(&session->resume);
    loop_cancel(&session->handshake);
    loop_cancel(&session->linger);
    sessions.items[id] = NULL;
    free(session);
}

static bool turn(struct dialogue *dialogue)
{
    bool moved = stream_fill(&dialogue->client);

    moved |= stream_fill(&dialogue->server);
    moved |= request_advance(dialogue);
    moved |= response_advance(dialogue);
    moved |= stream_flush(&dialogue->server);
    moved |= stream_flush(&dialogue->client);
    return moved;
}

/* Whether nothing is left but to deliver what was written to the server. */
static bool is_spent(const struct session *session)
{
    const struct dialogue *dialogue = &session->dialogue;

    if (dialogue->closing)
        return dialogue->client.ended && stream_is_flushed(&dialogue->client);
    return session->client_is_gone && dialogue->client.ended && request_is_spent(dialogue) &&
           buffer_length(&dialogue->client.in) == 0;
}

static void run(struct session *session)
{
    struct dialogue *dialogue = &session->dialogue;
    int rounds = 0;

    while (rounds < ROUNDS_PER_TURN && turn(dialogue))
        rounds++;
    session->client_is_gone |= dialogue->client.end.broken;
    bool done_with_server = dialogue->closing || is_spent(session);
    bool draining = done_with_server && !stream_is_drained(&dialogue->server);
    if (done_with_server && !draining)
        stream_close(&dialogue->server);
    if (is_spent(session) && !draining) {
        destroy(session, PARCEL_NO_FAULT);
        return;
    }
    if (rounds == ROUNDS_PER_TURN || draining) {
        loop_after(&session->resume, rounds == ROUNDS_PER_TURN ? 0 : DRAIN_MS);
    } else if (dialogue->response == RESPONSE_NONE) {
        stream_rest(&dialogue->client);
        stream_rest(&dialogue->server);
    }
    if (dialogue->client.established && dialogue->server.established)
        loop_cancel(&session->handshake);
    if (!session->lingering &&
        (session->client_is_gone || (dialogue->closing && stream_is_flushed(&dialogue->client)))) {
        session->lingering = true;
        loop_after(&session->linger, LINGER_MS);
    }
}

static void on_client(struct watch *watch, uint32_t events)
{
    struct session *session = CONTAINER_OF(watch, struct session, dialogue.client.end.watch);

    end_note(&session->dialogue.client.end, events);
    /* Once our own side is shut, this says no more than that the client's is too. */
    session->client_is_gone |= (events & EPOLLHUP) != 0;
    run(session);
}

static void on_server(struct watch *watch, uint32_t events)
{
    struct session *session = CONTAINER_OF(watch, struct session, dialogue.server.end.watch);

    end_note(&session->dialogue.server.end, events);
    run(session);
}

static void on_resume(struct timer *timer)
{
    run(CONTAINER_OF(timer, struct session, resume));
}

static void on_slow_handshake(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, handshake);

    if (session->dialogue.client.established)
        session->dialogue.server.ended = true;
    else
        dialogue_close(&session->dialogue, false);
    run(session);
}

static void on_linger_over(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, linger);
    const struct dialogue *dialogue = &session->dialogue;
    uint64_t sent = stream_sent(&dialogue->server);

    session->stalls = sent == session->sent ? session->stalls + 1 : 0;
    session->sent = sent;
    if (session->stalls < MAX_STALLS &&
        (holds_requests(dialogue) || !stream_is_drained(&dialogue->server)))
        loop_after(timer, LINGER_MS);
    else
        destroy(session, PARCEL_NO_FAULT);
}

static bool open_streams(struct dialogue *dialogue, bool tls, struct channel_fds *fds)
{
    SSL *inner = tls ? tls_toward_client(&dialogue->origin) : NULL;
    SSL *outer = tls ? tls_toward_server(&dialogue->origin) : NULL;
    bool has_client = stream_open(&dialogue->client, take_fd(&fds->fds[0]), inner, on_client);
    bool has_server = stream_open(&dialogue->server, take_fd(&fds->fds[1]), outer, on_server);

    return has_client && has_server && (!tls || (inner && outer));
}

void session_open(const struct parcel *parcel, struct channel_fds *fds)
{
    if (fds->count != 2) {
        post_send(
            &(struct parcel){.type = PARCEL_CLOSED, .id = parcel->id, .fault = PARCEL_NO_ROOM});
        return;
    }
    struct session *session = xcalloc(1, sizeof(*session));
    string_copy(session->name, sizeof(session->name), parcel->texts[0]);
    session->dialogue.id = parcel->id;
    session->dialogue.origin = (struct origin){session->name, parcel->address, parcel->port};
    session->resume.fire = on_resume;
    session->handshake.fire = on_slow_handshake;
    session->linger.fire = on_linger_over;
    while (sessions.count <= parcel->id)
        vec_push(&sessions, NULL);
    sessions.items[parcel->id] = session;

    if (!open_streams(&session->dialogue, parcel->flags & PARCEL_TLS, fds)) {
        destroy(session, PARCEL_NO_ROOM);
        return;
    }
    loop_after(&session->handshake, HANDSHAKE_MS);
    run(session);
}

static struct session *find(uint32_t id)
{
    return id < sessions.count ? sessions.items[id] : NULL;
}

void session_judged(const struct parcel *verdict)
{
    struct session *session = find(verdict->id);

    if (session && session->dialogue.request == REQUEST_JUDGING) {
        request_judged(&session->dialogue, verdict);
        run(session);
    }
}

void session_cut(uint32_t id)
{
    if (find(id))
        destroy(find(id), PARCEL_NO_FAULT);
}

static void look_for_progress(struct timer *timer)
{
    static uint64_t before;
    uint64_t sent = 0;

    vec_each (session, &sessions) {
        if (!*session)
            continue;
        sent += stream_sent(&(*session)->dialogue.server);
        /* For the reason that relay_nudge() has. */
        (*session)->dialogue.server.end.writable = true;
        run(*session);
    }
    if (sent != before)
        post_send(&(struct parcel){.type = PARCEL_PROGRESS});
    before = sent;
    loop_after(timer, WIRE_PROGRESS_MS);
}

void session_finish_all(void)
{
    static struct timer progress = {.fire = look_for_progress};

    loop_after(&progress, WIRE_PROGRESS_MS);
}
