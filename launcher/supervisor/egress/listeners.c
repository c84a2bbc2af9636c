#include "supervisor/egress/listeners.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "supervisor/box/box.h"
#include "policy/decide.h"
#include "supervisor/egress/dial.h"
#include "supervisor/egress/names.h"

enum {
    DNS_PORT = 53,
    /* Past either of these, one listener for the whole port is the cheaper way. */
    MAX_ADDRESSES_PER_PORT = 16,
    MAX_PORTS_PER_ADDRESS = 64,
};

struct port {
    uint16_t number;
    const char *wanted_by; /* the last rule's text; valid during listeners_open() */
    bool wanted_whole;
    bool whole;
    VEC(struct address) addresses;
    size_t bound; /* how many of `addresses` have their listener */
};

static bool has_ipv6;
static void (*hand_over)(int fd);
static struct table by_number;
static VEC(struct port *) known;
static size_t open_count;

void listeners_init(bool ipv6, void (*opened)(int fd))
{
    has_ipv6 = ipv6;
    hand_over = opened;
}

static struct port *port_for(uint16_t number)
{
    struct port *port = table_get(&by_number, &number, sizeof(number));

    if (!port) {
        port = xcalloc(1, sizeof(*port));
        port->number = number;
        table_put(&by_number, &number, sizeof(number), port);
        vec_push(&known, port);
    }
    return port;
}

static void want_address(struct port *port, struct address address)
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

static void want_own_addresses(struct port *port, const struct rule *rule)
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
            struct port *port = number == DNS_PORT ? NULL : port_for((uint16_t)number);

            if (!port || port->whole || port->wanted_whole)
                continue;
            port->wanted_by = rule->text;
            if (number < LISTENERS_FIRST_SHARED_PORT ||
                (count > MAX_PORTS_PER_ADDRESS && port->bound == 0))
                port->wanted_whole = true;
            else
                want_own_addresses(port, rule);
        }
    }
    return known.count <= LISTENERS_MAX || too_many(rule->text, error);
}

static bool explain_failure(const struct port *port, struct error *error)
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

/* With `address` NULL, for every address of both families. */
static bool listen_on(const struct port *port, const struct address *address, struct error *error)
{
    struct address any = has_ipv6 ? (struct address){{0}} : address_from_v4(&(uint32_t){0});
    union socket_address local;
    socklen_t length = address_to_socket(address ? *address : any, port->number, &local);
    int on = 1;

    if (open_count == LISTENERS_MAX)
        return too_many(port->wanted_by, error);
    autoclose int fd = box_socket(local.any.sa_family);
    /* A local route is enough to bind an IPv4 address, but not an IPv6 one. */
    if (fd < 0 || (address && setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0) ||
        bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0)
        return explain_failure(port, error);
    open_count++;
    hand_over(take_fd(&fd));
    return true;
}

static bool open_port(struct port *port, struct error *error)
{
    if (port->wanted_whole)
        return port->whole = listen_on(port, NULL, error);
    for (; port->bound < port->addresses.count; port->bound++)
        if (!listen_on(port, &port->addresses.items[port->bound], error))
            return false;
    return true;
}

static void want_asked_ports(const struct policy *policy)
{
    ports asked = {0};

    decide_add_asked_ports(policy, &asked);
    vec_each (range, &asked) {
        struct port *port = port_for(range->first);
        port->wanted_by = "--ask";
        port->wanted_whole = !port->whole;
    }
    ports_free(&asked);
}

static bool leaves_room(const struct publication *publication, struct error *error)
{
    const struct port *port = table_get(&by_number, &publication->port, sizeof(publication->port));
    bool taken = port && port->wanted_whole;

    for (size_t i = 0; port && i < port->addresses.count; i++)
        taken |= address_classify(port->addresses.items[i]) == ADDRESS_LOOPBACK;
    return !taken ||
           error_set_with_fix(
               error,
               error_of("\"%s\" needs port %u of the box, which is published for a server there",
                        port->wanted_by, port->number),
               "move that server to another port, as in --publish %u:OTHER",
               publication->host_port);
}

/* So that a refused change leaves nothing for the next one to trip over. */
static void forget_wishes(void)
{
    size_t kept = 0;

    table_free(&by_number, NULL);
    for (size_t i = 0; i < known.count; i++) {
        struct port *port = known.items[i];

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

bool listeners_open(const struct policy *policy, struct error *error)
{
    bool going = true;

    vec_each (rule, &policy->rules.rules)
        going = going && (!rule_allows(*rule) || want_rule(*rule, error));
    want_asked_ports(policy);
    vec_each (publication, &policy->published)
        going = going && leaves_room(publication, error);
    vec_each (port, &known)
        going = going && open_port(*port, error);
    forget_wishes();
    return going;
}
