#include "supervisor/egress/hookmaps.h"

#include "base/loop.h"
#include "supervisor/egress/ask.h"
#include "policy/decide.h"
#include "supervisor/egress/names.h"

static struct hook *hook;
static const struct policy *judged_by;
static struct watch refusals;

static bool set_network(struct address network, unsigned prefix, const ports *allowed,
                        void *context)
{
    ports passed = {0};

    (void)context;
    vec_each (range, allowed)
        ports_add(&passed, *range);
    decide_add_asked_ports(judged_by, &passed);
    if (!hook_set(hook, network, prefix, &passed))
        die_errno("cannot update the connect hook");
    ports_free(&passed);
    return true;
}

void hookmaps_add_name(const struct policy *policy, unsigned slot)
{
    if (!hook)
        return;
    ports allowed = ruleset_name_ports(&policy->rules, names_at(slot));
    set_network(address_of_slot(slot, AF_INET), ADDRESS_BITS, &allowed, NULL);
    set_network(address_of_slot(slot, AF_INET6), ADDRESS_BITS, &allowed, NULL);
    ports_free(&allowed);
}

void hookmaps_policy_changed(const struct policy *policy)
{
    if (!hook)
        return;
    ruleset_each_network(&policy->rules, set_network, NULL);
    for (unsigned slot = ADDRESS_SLOT_FIRST_NAME; slot < names_end(); slot++)
        if (names_is_told(slot))
            hookmaps_add_name(policy, slot);
}

static void on_refusal(const struct hook_refusal *refusal)
{
    struct destination to = names_destination(refusal->address, refusal->port);

    decide_refuse(
        judged_by, to,
        (struct refusal){.udp = refusal->udp, .comm = refusal->comm, .pid = refusal->pid});
    if (!refusal->udp)
        ask_about_missed(to);
}

static void on_ready(struct watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
    refusals_add_lost(hook_drain(hook, on_refusal));
}

void hookmaps_start(const struct policy *policy, struct hook *attached)
{
    hook = attached;
    judged_by = policy;
    if (!hook)
        return;
    if (policy->ask)
        set_network((struct address){{0}}, 0, &(ports){0}, NULL);
    hookmaps_policy_changed(policy);
    refusals = (struct watch){.fd = hook_fd(hook), .ready = on_ready};
    if (!loop_watch(&refusals, EPOLLIN))
        die_errno("cannot watch the connect hook");
}

void hookmaps_finish(void)
{
    if (!hook)
        return;
    on_ready(&refusals, EPOLLIN);
    loop_watch(&refusals, 0);
    hook = NULL;
}
