/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/hookmaps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/loop.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/names.h"
#include "supervisor/egress/refuse.h"
#include "supervisor/events/emit.h"

enum {
    REPLY_MS = 10000,
};

static struct hook *hook;
static const struct policy *policy;
static struct watch refusals;
static struct watch replies;
static struct timer deadline;
static VEC(struct hookmaps_wait *) waiting;

static bool set_network(struct address network, unsigned prefix, const ports *allowed, void *error)
{
    ports passed = {0};

    vec_each (range, allowed)
        ports_add(&passed, *range);
    decide_add_asked_ports(policy, &passed);
    bool set = hook_set(hook, network, prefix, &passed) &&
               (!hook_is_busy(hook) || loop_watch(&replies, EPOLLIN));
    if (!set)
        error_set(error, "cannot update the connect hook: %s", strerror(errno));
    if (hook_is_busy(hook) && !deadline.next)
        loop_after(&deadline, REPLY_MS);
    ports_free(&passed);
    return set;
}

bool hookmaps_add_name(unsigned slot, struct error *error)
{
    if (!hook)
        return true;
    ports allowed = ruleset_name_ports(&policy->rules, names_at(slot));
    bool set = set_network(address_of_slot(slot, AF_INET), ADDRESS_BITS, &allowed, error) &&
               set_network(address_of_slot(slot, AF_INET6), ADDRESS_BITS, &allowed, error);
    ports_free(&allowed);
    return set;
}

bool hookmaps_update(struct error *error)
{
    if (!hook)
        return true;
    for (unsigned slot = ADDRESS_SLOT_FIRST_NAME; slot < names_end(); slot++)
        if (*names_state(slot) != NAME_NEW && !hookmaps_add_name(slot, error))
            return false;
    return ruleset_each_network(&policy->rules, set_network, error);
}

void hookmaps_await(struct hookmaps_wait *wait)
{
    if (hook && hook_is_busy(hook))
        vec_push(&waiting, wait);
    else
        wait->done(wait, NULL);
}

static void stop_replies(void)
{
    loop_watch(&replies, 0);
    loop_cancel(&deadline);
}

static void on_reply(struct watch *watch, uint32_t events)
{
    struct error error;
    bool updated = hook_take_reply(hook, &error);

    (void)watch;
    (void)events;
    if (hook_is_busy(hook)) {
        loop_after(&deadline, REPLY_MS);
        return;
    }
    stop_replies();
    if (!updated)
        event_trouble("the connect hook no longer follows the rules: %s", error.what);
    /* A callback may queue more writes, and wait again. */
    __typeof__(waiting) served = waiting;
    waiting = (__typeof__(waiting)){0};
    vec_each (wait, &served)
        (*wait)->done(*wait, updated ? NULL : &error);
    free(served.items);
}

/* The socket then reads as closed, so on_reply() reports a loader that did not answer. */
static void on_deadline(struct timer *timer)
{
    (void)timer;
    shutdown(replies.fd, SHUT_RD);
}

static void on_refusal(const struct hook_refusal *refusal)
{
    struct destination to = names_destination(refusal->address, refusal->port);

    refuse_destination(
        policy, to,
        (struct event){.udp = refusal->udp, .comm = refusal->comm, .pid = refusal->pid});
    if (!refusal->udp)
        ask_about_missed(to);
}

static void on_refusals(struct watch *watch, uint32_t events)
{
    uint64_t lost = hook_drain(hook, on_refusal);

    (void)watch;
    (void)events;
    if (lost > 0)
        event_emit(
            &(struct event){.kind = EVENT_CONNECT, .refused = true, .comm = "", .unknown = lost});
}

void hookmaps_start(const struct policy *run_policy, struct hook *attached)
{
    struct error error;

    hook = attached;
    policy = run_policy;
    if (!hook)
        return;
    replies = (struct watch){.fd = hook_reply_fd(hook), .ready = on_reply};
    deadline.fire = on_deadline;
    if ((policy->ask || policy->audit) &&
        !set_network((struct address){{0}}, 0, &(ports){0}, &error))
        die_error(&error);
    if (!hookmaps_update(&error))
        die_error(&error);
    while (hook_is_busy(hook))
        if (!hook_take_reply(hook, &error))
            die_because(&error, "cannot update the connect hook");
    stop_replies();
    refusals = (struct watch){.fd = hook_fd(hook), .ready = on_refusals};
    if (!loop_watch(&refusals, EPOLLIN))
        die_errno("cannot watch the connect hook");
}

void hookmaps_finish(void)
{
    if (!hook)
        return;
    on_refusals(&refusals, EPOLLIN);
    loop_watch(&refusals, 0);
    stop_replies();
    hook = NULL;
}
