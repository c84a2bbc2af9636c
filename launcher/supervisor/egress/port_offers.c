/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/port_offers.h"

#include <stdio.h>

#include "supervisor/box/box.h"
#include "supervisor/egress/listeners.h"
#include "supervisor/egress/publish.h"
#include "supervisor/terminal/panel.h"
#include "supervisor/terminal/pty_relay.h"

enum {
    LOOK_MS = 1000, /* no event says that a process has begun to listen */
    MOST_OFFERS = 8,
    /* From here up the kernel chose the port, for a program's own use. */
    FIRST_EPHEMERAL_PORT = 32768,
    YES = 'y',
};

struct offer {
    struct panel_item item;
    uint16_t port; /* 0 for a free slot */
    char title[48];
};

static const struct panel_choice choices[] = {{YES, "publish it"}, {PANEL_NO, "no"}, {0}};

static struct offer offers[MOST_OFFERS];
static struct timer timer;
static ports before;    /* what listened at the last look */
static ports announced; /* a server that restarts gets no second notice */
static ports declined;
static bool quiet;

static void on_answered(struct panel_item *item, char key)
{
    struct offer *offer = CONTAINER_OF(item, struct offer, item);
    struct publication wanted = {offer->port, offer->port, "the panel"};
    autofree char *outcome = NULL;
    struct error error;

    if (key == PANEL_NO) {
        ports_add(&declined, (struct port_range){offer->port, offer->port});
    } else if (publish_add_nearby(&wanted, &error)) {
        outcome =
            xasprintf("published port %u at http://localhost:%u", wanted.port, wanted.host_port);
        item->surprising = wanted.host_port != wanted.port;
    } else {
        panel_reopen(item, &error);
        return;
    }
    panel_settle(item, outcome);
    offer->port = 0;
}

static struct offer *offer_for(uint16_t port)
{
    for (struct offer *offer = offers; offer < offers + MOST_OFFERS; offer++)
        if (offer->port == port)
            return offer;
    return NULL;
}

static bool is_wanted(uint16_t port)
{
    return !ports_contain(&declined, port) && !publish_reaches(port) &&
           !listeners_hold_loopback(port);
}

/* A port that somebody chose displaces one that the kernel did. */
static struct offer *slot_for(uint16_t port)
{
    struct offer *slot = offer_for(0);

    for (size_t i = 0; !slot && port < FIRST_EPHEMERAL_PORT && i < MOST_OFFERS; i++)
        if (offers[i].port >= FIRST_EPHEMERAL_PORT && !offers[i].item.busy)
            slot = &offers[i];
    return slot;
}

static void add_offer(uint16_t port)
{
    struct offer *offer = offer_for(port) ? NULL : slot_for(port);

    if (!offer)
        return;
    panel_remove(&offer->item);
    offer->port = port;
    snprintf(offer->title, sizeof(offer->title), "the box listens on port %u", port);
    offer->item = (struct panel_item){
        .title = offer->title,
        .text = "Publish it on the host's loopback, for this run? Your browser can then open it,\n"
                "and so can every program and user of this machine.\n",
        .choices = choices,
        .answered = on_answered,
        .silent = quiet || port >= FIRST_EPHEMERAL_PORT || ports_contain(&announced, port),
        .minor = port >= FIRST_EPHEMERAL_PORT,
    };
    ports_add(&announced, (struct port_range){port, port});
    panel_add(&offer->item);
}

static void withdraw_all_but(const ports *listening)
{
    for (struct offer *offer = offers; offer < offers + MOST_OFFERS; offer++) {
        if (!offer->port || offer->item.busy ||
            (ports_contain(listening, offer->port) && is_wanted(offer->port)))
            continue;
        panel_remove(&offer->item);
        offer->port = 0;
    }
}

/* A port must be open at two looks in a row, which leaves out most servers of a test suite. */
static void look(struct timer *due)
{
    ports listening = {0};

    if (panel_is_available())
        box_tier()->list_listeners(&listening);
    withdraw_all_but(&listening);
    vec_each (range, &listening)
        for (unsigned port = range->first; port <= range->last; port++)
            if (ports_contain(&before, (uint16_t)port) && is_wanted((uint16_t)port))
                add_offer((uint16_t)port);
    ports_free(&before);
    before = listening;
    loop_after(due, LOOK_MS);
}

void port_offers_start(const struct policy *policy)
{
    quiet = policy->quiet;
    timer.fire = look;
    if (pty_relay_is_running())
        loop_after(&timer, LOOK_MS);
}

void port_offers_finish(void)
{
    loop_cancel(&timer);
}
