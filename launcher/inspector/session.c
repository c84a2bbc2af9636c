#include "inspector/session.h"

#include <stdlib.h>

#include "base/text.h"
#include "inspector/post.h"
#include "inspector/request.h"
#include "inspector/response.h"
#include "inspector/tls.h"

enum {
    ROUNDS_PER_TURN = 8,
    HANDSHAKE_MS = 30000,
    /* How long a client that is done for, or that has gone, may keep a connection. */
    LINGER_MS = 10000,
};

struct session {
    struct dialogue dialogue;
    struct timer resume;
    struct timer handshake;
    struct timer linger;
    bool client_is_gone;
    bool lingering;
    char name[HOSTNAME_SIZE];
};

static VEC(struct session *) sessions; /* by id */

static void destroy(struct session *session)
{
    uint32_t id = session->dialogue.id;

    post_send(&(struct parcel){.type = PARCEL_CLOSED, .id = id});
    dialogue_free(&session->dialogue);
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

static bool is_over(const struct session *session)
{
    const struct dialogue *dialogue = &session->dialogue;

    if (dialogue->closing)
        return dialogue->client.ended && stream_is_flushed(&dialogue->client);
    /* What the box sent before it went is still delivered. */
    return session->client_is_gone && dialogue->client.ended && request_is_spent(dialogue) &&
           stream_is_flushed(&dialogue->server);
}

static void run(struct session *session)
{
    struct dialogue *dialogue = &session->dialogue;
    int rounds = 0;

    while (rounds < ROUNDS_PER_TURN && turn(dialogue))
        rounds++;
    session->client_is_gone |= dialogue->client.end.broken;
    if (is_over(session)) {
        destroy(session);
        return;
    }
    if (rounds == ROUNDS_PER_TURN) {
        loop_after(&session->resume, 0);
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
    destroy(CONTAINER_OF(timer, struct session, linger));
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
        post_send(&(struct parcel){.type = PARCEL_CLOSED, .id = parcel->id});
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
        destroy(session);
        return;
    }
    loop_after(&session->handshake, HANDSHAKE_MS);
    run(session);
}

void session_judged(const struct parcel *verdict)
{
    struct session *session = verdict->id < sessions.count ? sessions.items[verdict->id] : NULL;

    if (session && session->dialogue.request == REQUEST_JUDGING) {
        request_judged(&session->dialogue, verdict);
        run(session);
    }
}
