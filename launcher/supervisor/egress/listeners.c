/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/listeners.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/wire.h"
#include "policy/decide.h"
#include "supervisor/box/box.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/names.h"
#include "supervisor/egress/unenforced.h"

enum {
    /* Past either of these, one listener for the whole port is the cheaper way. */
    MAX_ADDRESSES_PER_PORT = 16,
    MAX_PORTS_PER_ADDRESS = 64,
};

struct box_port {
    uint16_t number;
    const char *wanted_by; /* the last rule's text; valid until listeners_settle() */
    bool wanted_whole;
    bool whole;
    VEC(struct address) addresses;
    size_t bound; /* how many of `addresses` have their listener */
};

/* A listener that the rules need and that the gateway does not have yet. */
struct planned {
    struct box_port *port;
    const struct address *address; /* NULL for every address of both families */
    int fd;
};

static VEC(struct planned) planned;
static size_t planned_bound;
static size_t planned_handed;
static bool has_ipv6;
static void (*hand_over)(int fd);
static struct table by_number;
static VEC(struct box_port *) known;
static size_t open_count;

void listeners_init(bool ipv6, void (*opened)(int fd))
{
    has_ipv6 = ipv6;
    hand_over = opened;
}

static struct box_port *port_for(uint16_t number)
{
    struct box_port *port = table_get(&by_number, &number, sizeof(number));

    if (!port) {
        port = xcalloc(1, sizeof(*port));
        port->number = number;
        table_put(&by_number, &number, sizeof(number), port);
        vec_push(&known, port);
    }
    return port;
}

static void want_address(struct box_port *port, struct address address)
{
    if (!has_ipv6 && !address_is_v4(address))
        return;
    vec_each (wanted, &port->addresses)
        if (address_equal(*wanted, address))
            return;
    /* A whole port can no longer be had once one of its addresses is taken. */
    if (port->bound == 0 && port->addresses.count == MAX_ADDRESSES_PER_PORT)
        port->wanted_whole = true;
    else
        vec_push(&port->addresses, address);
}

static void want_own_addresses(struct box_port *port, const struct rule *rule)
{
    unsigned slot = rule->target == RULE_NAME ? names_slot(rule->name) : 0;

    if (slot != 0) {
        want_address(port, address_of_slot(slot, AF_INET));
        want_address(port, address_of_slot(slot, AF_INET6));
    } else if (rule->target == RULE_LOCALHOST) {
        want_address(port, dial_loopback(AF_INET));
        want_address(port, dial_loopback(AF_INET6));
    } else if (rule->target == RULE_NETWORK && rule->prefix == ADDRESS_BITS) {
        want_address(port, rule->network);
    } else {
        port->wanted_whole = true;
    }
}

static size_t count_ports(const ports *set)
{
    size_t count = 0;

    vec_each (range, set)
        count += range->last - range->first + 1U;
    return count;
}

static bool too_many(const char *rule, struct error *error)
{
    return error_set_with_fix(
        error,
        error_of("with \"%s\" the rules need more than %d listening ports", rule, LISTENERS_MAX),
        "allow narrower ranges of ports");
}

static bool want_rule(const struct rule *rule, struct error *error)
{
    size_t count = count_ports(&rule->ports);

    if (count > LISTENERS_MAX)
        return too_many(rule->text, error);
    if (count == 1 && ports_contain(&rule->ports, DNS_PORT))
        return error_set(error, "%s: \"%s\" cannot work: port 53 is answered inside the box",
                         rule->origin, rule->text);
    vec_each (range, &rule->ports) {
        for (unsigned number = range->first; number <= range->last; number++) {
            struct box_port *port = number == DNS_PORT ? NULL : port_for((uint16_t)number);

            if (!port || port->whole || port->wanted_whole)
                continue;
            port->wanted_by = rule->text;
            if (number < FIRST_SHARED_PORT || (count > MAX_PORTS_PER_ADDRESS && port->bound == 0))
                port->wanted_whole = true;
            else
                want_own_addresses(port, rule);
        }
    }
    return known.count <= LISTENERS_MAX || too_many(rule->text, error);
}

static bool explain_failure(const struct box_port *port, struct error *error)
{
    if (errno != EADDRINUSE)
        return error_set(error, "cannot listen on port %u in the box, for \"%s\": %s", port->number,
                         port->wanted_by, strerror(errno));
    if (port->wanted_whole && port->bound > 0)
        return error_set_with_fix(
            error,
            error_of("\"%s\" needs all of port %u, of which another rule has a part",
                     port->wanted_by, port->number),
            "allow each host by its own name, or restart with this rule");
    return error_set_with_fix(error,
                              error_of("\"%s\" needs port %u, which a program in the box is using",
                                       port->wanted_by, port->number),
                              "stop that program, or move it to another port");
}

static socklen_t next_address(union socket_address *local)
{
    const struct planned *next = &planned.items[planned_bound];
    struct address any = has_ipv6 ? (struct address){{0}} : address_from_v4(&(uint32_t){0});

    return address_to_socket(next->address ? *next->address : any, next->port->number, local);
}

int listeners_next_family(void)
{
    union socket_address local;

    if (planned_bound == planned.count)
        return AF_UNSPEC;
    next_address(&local);
    return local.any.sa_family;
}

bool listeners_bind(int socket, struct error *error)
{
    struct planned *next = &planned.items[planned_bound];
    autoclose int fd = socket;
    union socket_address local;
    socklen_t length = next_address(&local);
    int on = 1;

    /* A local route is enough to bind an IPv4 address, but not an IPv6 one. */
    if (fd < 0 || (next->address && setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0) ||
        bind(fd, &local.any, length) < 0 || !network_listen(fd))
        return explain_failure(next->port, error);
    next->fd = take_fd(&fd);
    planned_bound++;
    return true;
}

static bool plan_port(struct box_port *port, struct error *error)
{
    if (port->wanted_whole)
        vec_push(&planned, (struct planned){port, NULL, -1});
    for (size_t i = port->bound; !port->wanted_whole && i < port->addresses.count; i++)
        vec_push(&planned, (struct planned){port, &port->addresses.items[i], -1});
    return open_count + planned.count <= LISTENERS_MAX || too_many(port->wanted_by, error);
}

static void hand_over_bound(void)
{
    for (; planned_handed < planned_bound; planned_handed++) {
        struct planned *listener = &planned.items[planned_handed];

        if (listener->address)
            listener->port->bound++;
        else
            listener->port->whole = true;
        open_count++;
        hand_over(take_fd(&listener->fd));
    }
}

static void want_asked_ports(const struct policy *policy)
{
    ports asked = {0};

    decide_add_asked_ports(policy, &asked);
    vec_each (range, &asked) {
        struct box_port *port = port_for(range->first);
        port->wanted_by = "--ask";
        port->wanted_whole = !port->whole;
    }
    ports_free(&asked);
}

/* Under --audit one listener has every port, but none of localhost. */
static bool needs_listener(const struct policy *policy, const struct rule *rule)
{
    return rule_allows(rule) && (!policy->audit || rule->target == RULE_LOCALHOST);
}

static bool want_host_ports(const struct policy *policy, struct error *error)
{
    static char text[] = "--audit";
    ports open = {0};
    bool going = true;

    unenforced_add_host_ports(policy, &open);
    ports_remove(&open, (struct port_range){DNS_PORT, DNS_PORT});
    vec_each (range, &open)
        going =
            going &&
            want_rule(&(struct rule){.target = RULE_LOCALHOST, .ports = {range, 1}, .text = text},
                      error);
    ports_free(&open);
    return going;
}

bool listeners_hold_loopback(uint16_t number)
{
    const struct box_port *port = table_get(&by_number, &number, sizeof(number));
    bool taken = number == DNS_PORT || (port && (port->whole || port->wanted_whole));

    for (size_t i = 0; port && i < port->addresses.count; i++)
        taken |= address_classify(port->addresses.items[i]) == ADDRESS_LOOPBACK;
    return taken;
}

bool listeners_catch(const struct policy *policy, struct address address, uint16_t number)
{
    const struct box_port *port = table_get(&by_number, &number, sizeof(number));
    bool caught = port && port->whole;

    for (size_t i = 0; port && i < port->bound; i++)
        caught |= address_equal(port->addresses.items[i], address);
    return caught || (policy->audit && number != DNS_PORT &&
                      !decide_is_loopback((struct destination){.address = address}) &&
                      address_slot(address) != ADDRESS_SLOT_BOX);
}

static bool leaves_room(const struct publication *publication, struct error *error)
{
    const struct box_port *port =
        table_get(&by_number, &publication->port, sizeof(publication->port));

    return !port || !listeners_hold_loopback(port->number) ||
           error_set_with_fix(
               error,
               error_of("\"%s\" needs port %u of the box, which is published for a server there",
                        port->wanted_by, port->number),
               "move that server to another port, as in --publish %u:OTHER",
               publication->host_port);
}

/* Forgets what was wanted and not opened, so that a failed change does not affect the next. */
static void forget_plan(void)
{
    size_t kept = 0;

    planned.count = planned_bound = planned_handed = 0;
    table_free(&by_number, NULL);
    for (size_t i = 0; i < known.count; i++) {
        struct box_port *port = known.items[i];

        port->wanted_whole = false;
        port->addresses.count = port->bound;
        if (port->whole || port->bound > 0) {
            known.items[kept++] = port;
            table_put(&by_number, &port->number, sizeof(port->number), port);
        } else {
            free(port->addresses.items);
            free(port);
        }
    }
    known.count = kept;
}

bool listeners_plan(const struct policy *policy, struct error *error)
{
    bool going = true;

    vec_each (rule, &policy->rules.rules)
        going = going && (!needs_listener(policy, *rule) || want_rule(*rule, error));
    if (!policy->audit)
        want_asked_ports(policy);
    vec_each (publication, &policy->published)
        going = going && leaves_room(publication, error);
    vec_each (port, &known)
        going = going && plan_port(*port, error);
    return going;
}

void listeners_settle(bool keep)
{
    if (keep)
        hand_over_bound();
    vec_each (listener, &planned)
        release_fd(&listener->fd);
    forget_plan();
}

void listeners_open(const struct policy *policy)
{
    struct error error;

    if ((policy->audit && !want_host_ports(policy, &error)) || !listeners_plan(policy, &error))
        die_error(&error);
    for (int family; (family = listeners_next_family()) != AF_UNSPEC; hand_over_bound())
        if (!listeners_bind(box_socket(family), &error))
            die_error(&error);
    listeners_settle(true);
}
