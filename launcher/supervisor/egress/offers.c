/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/offers.h"

#include <stdlib.h>
#include <string.h>

#include "host/places.h"
#include "policy/decide.h"
#include "policy/trust.h"
#include "supervisor/egress/ask.h"
#include "supervisor/egress/live_rules.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"
#include "supervisor/terminal/panel.h"

enum {
    MOST_REFUSALS = 50, /* on the panel; a further one displaces the oldest */
    MOST_REMEMBERED = 4096,
    ONCE = 'o',
    THIS_RUN = 'r',
    ALWAYS = 'a',
};

struct offer {
    struct panel_item item;
    char *key; /* equal for the refusals that one answer settles */
    char *title, *text, *command;
    const char *option;
    char *rule;        /* NULL if nothing would allow it */
    unsigned question; /* of --ask, or 0 */
    char *host;
    struct destination to;
    bool unlisted; /* any rule for `to` settles it */

    struct live_change change;
    char answer; /* while the change is under way */
};

/* What has become of a destination. */
struct memory {
    enum {
        UNHEARD,
        ANNOUNCED,
        DECLINED
    } stage;
};

static const struct panel_choice choices[] = {{ONCE, "allow once"},
                                              {THIS_RUN, "for this run"},
                                              {ALWAYS, "always in this project"},
                                              {PANEL_NO, "no"},
                                              {0}};
static const struct panel_choice no_choice[] = {{PANEL_NO, "dismiss"}, {0}};

static const struct policy *policy;
static VEC(struct offer *) offers; /* oldest first */
static struct table memories;

static struct memory *memory_of(const char *key)
{
    static struct memory overflow;
    struct memory *memory = table_get_string(&memories, key);

    if (memory)
        return memory;
    if (memories.count == MOST_REMEMBERED) {
        overflow.stage = UNHEARD;
        return &overflow;
    }
    memory = xcalloc(1, sizeof(*memory));
    table_put_string(&memories, key, memory);
    return memory;
}

static void drop(struct offer *offer)
{
    size_t kept = 0;

    panel_remove(&offer->item);
    vec_each (other, &offers)
        if (*other != offer)
            offers.items[kept++] = *other;
    offers.count = kept;
    free(offer->key);
    free(offer->title);
    free(offer->text);
    free(offer->command);
    free(offer->rule);
    free(offer->host);
    free(offer);
}

static bool is_settled_by(const struct offer *offer, const char *change)
{
    autofree char *line = offer->rule ? xasprintf("%s = %s", offer->option, offer->rule) : NULL;

    if (offer->question || offer->answer || !line)
        return false;
    return string_equal(change, line) ||
           (offer->unlisted && decide_destination(policy, offer->to).rule);
}

static void drop_settled(const char *change)
{
    for (size_t i = offers.count; i-- > 0;) {
        if (!is_settled_by(offers.items[i], change))
            continue;
        memory_of(offers.items[i]->key)->stage = UNHEARD;
        drop(offers.items[i]);
    }
}

static char *make_lasting(const struct offer *offer)
{
    autofree char *path = trust_hosts_path(policy->workspace);
    autofree char *place = places_abbreviate(path, NULL);
    struct error error;

    if (trust_add_host(policy->workspace, offer->option, offer->rule, &error))
        return xasprintf("added %s to %s", offer->rule, place);
    event_trouble("%s was allowed for this run only: %s", offer->rule, error.what);
    return xasprintf("allowed %s for this run only: %s", offer->rule, error.what);
}

static void on_changed(struct live_change *change, const struct error *failure)
{
    struct offer *offer = CONTAINER_OF(change, struct offer, change);
    char answer = offer->answer;

    offer->answer = 0;
    if (failure) {
        panel_reopen(&offer->item, failure);
        return;
    }
    autofree char *outcome = answer == ALWAYS ? make_lasting(offer)
                                              : xasprintf("allowed %s %s", offer->rule,
                                                          answer == ONCE ? "once" : "for this run");
    memory_of(offer->key)->stage = UNHEARD;
    panel_settle(&offer->item, outcome);
    drop(offer);
}

static void on_answered(struct panel_item *item, char key)
{
    struct offer *offer = CONTAINER_OF(item, struct offer, item);
    unsigned question = offer->question;

    if (key == PANEL_NO || (key == ONCE && question)) {
        memory_of(offer->key)->stage = key == ONCE ? UNHEARD : DECLINED;
        panel_settle(item, NULL);
        drop(offer);
        ask_answer(question, key == ONCE);
        return;
    }
    offer->answer = key;
    offer->change = (struct live_change){offer->option, offer->rule, on_changed, key == ONCE};
    live_rules_submit(&offer->change);
}

static char *describe(const struct offer *offer, const char *situation)
{
    struct text text = {0};

    text_printf(&text, "%s\n", situation);
    if (offer->rule)
        text_printf(&text, "\nThe rule:  %s = %s\n", offer->option, offer->rule);
    if (offer->rule && *offer->rule == '@')
        text_add(&text, "This preset allows downloads and no uploads. If the host needs your "
                        "login, choose \"always\" and start the box again.\n");
    if (offer->rule && !offer->question)
        text_add(&text, "Once it is allowed, the command has to try again.\n");
    return text_take(&text);
}

/* A preset serves many connections, and a private address is judged after a rule is spent. */
static const struct panel_choice *choices_for(const struct offer *offer)
{
    if (!offer->rule)
        return no_choice;
    bool single = *offer->rule != '@' && string_equal(offer->option, "allow");
    return offer->question || single ? choices : choices + 1;
}

static char *command_for(const struct offer *offer)
{
    struct text command = {0};

    if (!offer->rule)
        return NULL;
    text_add(&command, string_equal(offer->option, "allow") ? "agentjail allow "
                                                            : "agentjail allow --private ");
    text_add_shell(&command, offer->rule);
    text_printf(&command, " %s", log_run());
    return text_take(&command);
}

static void make_room(void)
{
    struct offer *oldest = NULL;
    size_t count = 0;

    vec_each (offer, &offers) {
        if ((*offer)->question || (*offer)->answer)
            continue;
        oldest = oldest ?: *offer;
        count++;
    }
    if (oldest && count >= MOST_REFUSALS)
        drop(oldest);
}

/* Requests to one host are separate questions, and one destination. */
static bool has_open_question(const char *host)
{
    vec_each (offer, &offers)
        if (host && string_equal((*offer)->host, host))
            return true;
    return false;
}

/* Takes the draft's strings. */
static void add(struct offer draft, const char *situation)
{
    struct offer *offer = xcalloc(1, sizeof(*offer));
    struct memory *memory = memory_of(draft.key);

    make_room();
    *offer = draft;
    offer->text = describe(offer, situation);
    offer->command = command_for(offer);
    offer->item = (struct panel_item){
        .title = offer->title,
        .text = offer->text,
        .choices = choices_for(offer),
        .answered = on_answered,
        .command = offer->command,
        .waiting = offer->question != 0,
        .silent = !offer->question &&
                  (memory->stage != UNHEARD || policy->quiet || has_open_question(offer->host))};
    memory->stage = ANNOUNCED;
    vec_push(&offers, offer);
    panel_add(&offer->item);
}

static bool is_listed(const char *key)
{
    vec_each (offer, &offers)
        if (string_equal((*offer)->key, key))
            return true;
    return false;
}

static void take_refusal(const struct event *event)
{
    /* A box that gave a false name gets no offer to loosen the policy. */
    const char *rule = event->via ? NULL : event->fix;
    autofree char *subject = event_subject(event);
    const char *key = rule ?: subject;

    if (is_listed(key) || memory_of(key)->stage == DECLINED)
        return;
    autofree char *situation = event->rule ? xasprintf("Why:  deny = %s (%s)", event->rule->text,
                                                       event->rule->origin ?: "a rule")
                                           : xasprintf("Why:  %s", event->reason);
    struct offer draft = {.key = xstrdup(key),
                          .title = xasprintf("refused %s", subject),
                          .option = event->option,
                          .rule = rule ? xstrdup(rule) : NULL,
                          .to.port = event->port};

    if (event->address)
        draft.to.address = *event->address;
    else if (event->host)
        draft.to.name = draft.host = xstrdup(event->host);
    draft.unlisted = rule && event->kind != EVENT_REQUEST && string_equal(event->option, "allow") &&
                     !decide_destination(policy, draft.to).allowed;
    add(draft, situation);
}

static void on_event(const struct event *event)
{
    if (event->kind == EVENT_POLICY)
        drop_settled(event->subject);
    else if (event->refused && !event->muted && event->unknown == 0 &&
             !string_equal(event->reason, ASK_DECLINED))
        take_refusal(event);
}

static bool on_asked(unsigned question, const char *subject, const char *rule)
{
    autofree char *situation = xasprintf("It waits up to %d s for your answer.", ASK_SECONDS);

    for (size_t i = offers.count; i-- > 0;)
        if (string_equal(offers.items[i]->key, rule) && !offers.items[i]->question &&
            !offers.items[i]->answer)
            drop(offers.items[i]);
    add((struct offer){.key = xstrdup(rule),
                       .title = xasprintf("the box asks to connect to %s", subject),
                       .option = "allow",
                       .rule = xstrdup(rule),
                       .question = question},
        situation);
    return panel_is_available();
}

static void on_question_closed(unsigned question)
{
    for (size_t i = offers.count; i-- > 0;) {
        if (offers.items[i]->question != question)
            continue;
        offers.items[i]->question = 0;
        if (!offers.items[i]->answer)
            drop(offers.items[i]);
    }
}

void offers_start(const struct policy *run_policy)
{
    policy = run_policy;
    event_listen(on_event);
    ask_listen(on_asked, on_question_closed);
}
