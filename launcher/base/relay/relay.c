/* SPDX-License-Identifier: MIT */
#include "base/relay/relay.h"

enum {
    /*
     * A peer may have to finish writing before it reads its remaining input. If the other side is
     * gone, up to this many of its bytes are read and dropped.
     */
    MAX_DROPPED = 1 << 20,
    /* A short final message that crosses the server's close, such as a TLS alert, is not a loss. */
    MAX_FINAL_MESSAGE = 128,
};

void relay_init(struct relay *relay)
{
    *relay = (struct relay){
        .client.watch.fd = -1,
        .server.watch.fd = -1,
        .out = {.from = &relay->client, .to = &relay->server, .outbound = true},
        .in = {.from = &relay->server, .to = &relay->client},
    };
}

static struct relay_refusal refusal_of(const struct relay *relay)
{
    const struct relay_filter *filter = relay->out.filter;

    return filter && filter->refusal ? filter->refusal(&relay->out) : (struct relay_refusal){0};
}

static void pump(struct half_relay *half)
{
    if (!half->to->broken)
        half_relay_pump(half);
    if (half->to->broken) {
        half_relay_discard(half);
        half_relay_pump(half);
    }
}

static void pump_both(struct relay *relay)
{
    bool server_was_broken = relay->server.broken;

    pump(&relay->out);
    enum relay_hold hold = half_relay_hold(&relay->out);
    bool client_was_broken = relay->client.broken;
    pump(&relay->in);
    if (half_relay_hold(&relay->out) != hold || relay->client.broken != client_was_broken ||
        relay->server.broken != server_was_broken)
        pump(&relay->out);
}

static void finish_refusal(struct relay *relay)
{
    const char *explanation = refusal_of(relay).explanation;

    if (explanation && !relay->in.concluded && !half_relay_has_output(&relay->in)) {
        half_relay_conclude(&relay->in, explanation);
        pump(&relay->in);
    }
    if (refusal_of(relay).needs_end && !half_relay_has_output(&relay->out))
        half_relay_shut(&relay->out);
}

static void pass_end_on(struct half_relay *half)
{
    if (half_relay_is_done(half) && !half->from->reset && !half->discarding)
        half_relay_shut(half);
}

/* A reset discards unsent bytes, so it is delayed until the surviving peer has got them all. */
static enum relay_state after_break(const struct half_relay *remaining,
                                    const struct half_relay *undeliverable)
{
    if (remaining->to->broken || undeliverable->dropped > MAX_DROPPED)
        return RELAY_BROKEN;
    if (!half_relay_is_done(remaining))
        return RELAY_OPEN;
    return endpoint_has_unsent(remaining->to) ? RELAY_DRAINING : RELAY_BROKEN;
}

enum relay_state relay_run(struct relay *relay)
{
    pump_both(relay);
    bool refused = refusal_of(relay).refused;
    if (refused)
        finish_refusal(relay);
    bool broken = relay->client.broken || relay->server.broken;
    bool both_done = !broken && half_relay_is_done(&relay->out) && half_relay_is_done(&relay->in);
    if (both_done && !endpoint_has_unsent(&relay->server))
        return RELAY_ENDED;

    pass_end_on(&relay->out);
    pass_end_on(&relay->in);
    if (relay->client.broken)
        return after_break(&relay->out, &relay->in);
    if (relay->server.broken)
        return relay->client_is_dead ? RELAY_BROKEN : after_break(&relay->in, &relay->out);
    if (both_done || (relay->client_is_dead && half_relay_is_done(&relay->out)))
        return endpoint_has_unsent(&relay->server) ? RELAY_DRAINING : RELAY_ENDED;
    if (!refused || !half_relay_is_done(&relay->in))
        return RELAY_OPEN;
    if (relay->out.dropped > MAX_DROPPED && !endpoint_has_unsent(&relay->client))
        return RELAY_ENDED;
    return RELAY_REFUSED;
}

void relay_client_died(struct relay *relay)
{
    relay->client_is_dead = true;
    /* Writing to a closed socket would make it drop what it has yet to send. */
    half_relay_discard(&relay->in);
}

enum relay_state relay_nudge(struct relay *relay)
{
    relay->server.writable = true;
    return relay_run(relay);
}

uint64_t relay_sent(const struct relay *relay)
{
    return relay->out.delivered - endpoint_unsent(&relay->server);
}

bool relay_would_lose(const struct relay *relay)
{
    const struct half_relay *out = &relay->out;

    if (endpoint_unsent(&relay->server) > 0)
        return true;
    if (refusal_of(relay).refused)
        return false;
    /* A client that is still writing learns of the break by itself. */
    if (relay->server.broken)
        return (relay->client_is_dead || out->ended) && out->dropped > MAX_FINAL_MESSAGE;
    return !half_relay_is_done(out) &&
           (out->length > 0 || out->piped > 0 || endpoint_has_unread(&relay->client));
}

bool relay_can_move(const struct relay *relay)
{
    return !relay->out.pooled_pipe && !relay->in.pooled_pipe;
}

static bool watch_again(struct watch *watch)
{
    uint32_t events = watch->events;

    watch->events = 0;
    return loop_watch(watch, events);
}

bool relay_resume(struct relay *relay)
{
    return watch_again(&relay->client.watch) && watch_again(&relay->server.watch);
}

void relay_leave(struct relay *relay)
{
    loop_close(&relay->client.watch);
    relay_close(relay, false);
}

void relay_close(struct relay *relay, bool reset)
{
    half_relay_discard(&relay->out);
    half_relay_discard(&relay->in);
    if (relay->client.watch.fd >= 0) {
        if (reset)
            endpoint_reset_on_close(relay->client.watch.fd);
        loop_close_unshared(&relay->client.watch);
    }
    if (relay->server.watch.fd >= 0) {
        if (reset)
            endpoint_reset_on_close(relay->server.watch.fd);
        /* The supervisor may not have closed its copy yet. */
        loop_close(&relay->server.watch);
    }
}
