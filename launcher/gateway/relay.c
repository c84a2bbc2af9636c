#include "gateway/relay.h"

enum {
    /*
     * A peer whose bytes have nowhere to go may need to finish writing before it reads what is
     * still due to it. This is how much it may write in vain.
     */
    MAX_DROPPED = 1 << 20,
    /* A goodbye that crosses the server's own, such as a TLS alert, is no loss. */
    MAX_GOODBYE = 128,
};

void relay_init(struct relay *relay)
{
    *relay = (struct relay){
        .client.watch.fd = -1,
        .server.watch.fd = -1,
        .out = {.from = &relay->client, .to = &relay->server, .side = EXCHANGE_REQUESTS},
        .in = {.from = &relay->server, .to = &relay->client, .side = EXCHANGE_RESPONSES},
    };
}

void relay_check(struct relay *relay, struct exchange *exchange)
{
    relay->out.exchange = relay->in.exchange = exchange;
}

static void pump(struct flow *flow)
{
    if (!flow->to->broken)
        flow_pump(flow);
    if (flow->to->broken) {
        flow_discard(flow);
        flow_pump(flow);
    }
}

static void pump_both(struct relay *relay)
{
    const struct exchange *exchange = relay->out.exchange;
    bool server_was_broken = relay->server.broken;

    pump(&relay->out);
    bool was_waiting = exchange && exchange->waiting;
    bool client_was_broken = relay->client.broken;
    pump(&relay->in);
    if ((was_waiting && !exchange->waiting) || relay->client.broken != client_was_broken ||
        relay->server.broken != server_was_broken)
        pump(&relay->out);
}

static void wind_up_refusal(struct relay *relay, const struct exchange *exchange)
{
    const char *explanation = exchange_explanation(exchange);

    if (explanation && !relay->in.concluded && !flow_has_output(&relay->in)) {
        flow_conclude(&relay->in, explanation);
        pump(&relay->in);
    }
    if (exchange_needs_end(exchange) && !flow_has_output(&relay->out))
        flow_shut(&relay->out);
}

static void pass_end_on(struct flow *flow)
{
    if (flow_is_done(flow) && !flow->from->reset && !flow->discarding)
        flow_shut(flow);
}

/* A reset throws away what the kernel has not sent yet, so it waits for the last words. */
static enum relay_state after_break(const struct flow *last_words, const struct flow *in_vain)
{
    if (last_words->to->broken || in_vain->dropped > MAX_DROPPED)
        return RELAY_BROKEN;
    if (!flow_is_done(last_words))
        return RELAY_OPEN;
    return end_has_unsent(last_words->to) ? RELAY_DRAINING : RELAY_BROKEN;
}

enum relay_state relay_run(struct relay *relay)
{
    const struct exchange *exchange = relay->out.exchange;

    pump_both(relay);
    bool refused = exchange && exchange->verdict != EXCHANGE_PASSING;
    if (refused)
        wind_up_refusal(relay, exchange);
    bool broken = relay->client.broken || relay->server.broken;
    bool both_done = !broken && flow_is_done(&relay->out) && flow_is_done(&relay->in);
    if (both_done && !end_has_unsent(&relay->server))
        return RELAY_ENDED;

    pass_end_on(&relay->out);
    pass_end_on(&relay->in);
    if (relay->client.broken)
        return after_break(&relay->out, &relay->in);
    if (relay->server.broken)
        return relay->client_is_dead ? RELAY_BROKEN : after_break(&relay->in, &relay->out);
    if (both_done || (relay->client_is_dead && flow_is_done(&relay->out)))
        return end_has_unsent(&relay->server) ? RELAY_DRAINING : RELAY_ENDED;
    if (!refused || !flow_is_done(&relay->in))
        return RELAY_OPEN;
    if (relay->out.dropped > MAX_DROPPED && !end_has_unsent(&relay->client))
        return RELAY_ENDED;
    return RELAY_REFUSED;
}

void relay_client_died(struct relay *relay)
{
    relay->client_is_dead = true;
    /* Writing to a closed socket would make it drop what it has yet to send. */
    flow_discard(&relay->in);
}

enum relay_state relay_nudge(struct relay *relay)
{
    relay->server.writable = true;
    return relay_run(relay);
}

uint64_t relay_sent(const struct relay *relay)
{
    return relay->out.delivered - end_unsent(&relay->server);
}

bool relay_would_lose(const struct relay *relay)
{
    const struct flow *out = &relay->out;

    if (end_unsent(&relay->server) > 0)
        return true;
    if (out->exchange && out->exchange->verdict != EXCHANGE_PASSING)
        return false;
    /* A client that is still writing learns of the break by itself. */
    if (relay->server.broken)
        return (relay->client_is_dead || out->ended) && out->dropped > MAX_GOODBYE;
    return !flow_is_done(out) &&
           (out->length > 0 || out->piped > 0 || end_has_unread(&relay->client));
}

bool relay_can_move(const struct relay *relay)
{
    return !relay->out.conduit && !relay->in.conduit;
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
    flow_discard(&relay->out);
    flow_discard(&relay->in);
    if (relay->client.watch.fd >= 0) {
        if (reset)
            end_reset_on_close(relay->client.watch.fd);
        loop_close_unshared(&relay->client.watch);
    }
    if (relay->server.watch.fd >= 0) {
        if (reset)
            end_reset_on_close(relay->server.watch.fd);
        /* The supervisor may not have closed its copy yet. */
        loop_close(&relay->server.watch);
    }
}
