/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/lookups.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "base/wire.h"
#include "policy/decide.h"
#include "policy/lookup.h"
#include "supervisor/egress/hookmaps.h"
#include "supervisor/egress/names.h"
#include "supervisor/egress/records.h"
#include "supervisor/egress/refuse.h"
#include "supervisor/egress/unenforced.h"
#include "supervisor/events/emit.h"
#include "supervisor/events/log.h"

enum {
    MAX_WAITING_QUESTIONS = 1024, /* for one name */
    RECENT_NAMES = 32,
    SAME_LOOKUP_MS = 1000,
};

struct recent {
    char name[HOSTNAME_SIZE];
    uint64_t seen_at;
    unsigned lookups;
    unsigned queries[3]; /* A, AAAA, any other */
    /* An npm registry gets GATEWAY_WITHHELD, since Yarn 1 retries "no such name" for 12 s. */
    bool is_withheld;
};

/* The first answer for a name, and the questions that wait for it. */
struct first_answer {
    unsigned slot;
    VEC(uint32_t) questions;
    struct receipt receipt;
    struct hookmaps_wait hook;
};

static const struct policy *policy;
static struct gateway_link *gateway;
static bool has_ipv6;
static VEC(struct first_answer *) pending;

void lookups_init(const struct policy *run_policy, struct gateway_link *link, bool ipv6)
{
    policy = run_policy;
    gateway = link;
    has_ipv6 = ipv6;
}

static struct recent *recent_for(const char *name)
{
    static struct recent recents[RECENT_NAMES];
    static size_t oldest;

    for (size_t i = 0; i < RECENT_NAMES; i++)
        if (string_equal(recents[i].name, name))
            return &recents[i];
    struct recent *recent = &recents[oldest++ % RECENT_NAMES];
    recent->seen_at = 0;
    recent->is_withheld = false;
    string_copy(recent->name, sizeof(recent->name), name);
    return recent;
}

/*
 * One lookup asks for several types, so a name counts as often as its most asked type. If the
 * answer is withheld, it asks for each twice.
 */
static bool starts_a_lookup(const char *name, uint16_t type)
{
    struct recent *recent = recent_for(name);
    uint64_t now = loop_now();

    if (now - recent->seen_at > SAME_LOOKUP_MS)
        recent->lookups = recent->queries[0] = recent->queries[1] = recent->queries[2] = 0;
    recent->seen_at = now;
    size_t kind = type == DNS_TYPE_A ? 0 : type == DNS_TYPE_AAAA ? 1 : 2;
    if (++recent->queries[kind] <= recent->lookups * (recent->is_withheld ? 2 : 1))
        return false;
    recent->lookups++;
    return true;
}

static void answer(uint32_t id, enum gateway_status status, unsigned slot)
{
    struct gateway_message message = {
        .type = GATEWAY_ANSWER, .id = id, .status = status, .detail = has_ipv6};

    if (status == GATEWAY_OK)
        message.address = address_of_slot(slot, AF_INET);
    gateway_link_send(gateway, &message, -1);
}

static void refuse(const struct gateway_message *question, enum gateway_status status,
                   const char *reason, bool muted)
{
    if (starts_a_lookup(question->name, question->port))
        event_emit(&(struct event){.kind = EVENT_DNS,
                                   .refused = true,
                                   .host = question->name,
                                   .reason = reason,
                                   .muted = muted});
    answer(question->id, status, 0);
}

static void conclude(struct first_answer *first, enum gateway_status status)
{
    vec_each (id, &first->questions)
        answer(*id, status, first->slot);
    for (size_t i = 0; i < pending.count; i++)
        if (pending.items[i] == first)
            pending.items[i] = pending.items[--pending.count];
    free(first->questions.items);
    free(first);
}

static void on_hook_updated(struct hookmaps_wait *wait, const struct error *failure)
{
    struct first_answer *first = CONTAINER_OF(wait, struct first_answer, hook);

    if (failure)
        event_trouble("the lookup of %s failed: %s", names_at(first->slot), failure->what);
    else
        *names_state(first->slot) = NAME_ANSWERED;
    conclude(first, failure ? GATEWAY_FAILED : GATEWAY_OK);
}

static void on_logged(struct receipt *receipt, bool written)
{
    struct first_answer *first = CONTAINER_OF(receipt, struct first_answer, receipt);
    struct error error;

    if (!written) {
        conclude(first, GATEWAY_FAILED);
        return;
    }
    *names_state(first->slot) = NAME_LOGGED;
    if (hookmaps_add_name(first->slot, &error))
        hookmaps_await(&first->hook);
    else
        on_hook_updated(&first->hook, &error);
}

/* `rule` is NULL for a name that only --ask may let through. */
static void answer_first(uint32_t id, unsigned slot, const struct rule *rule)
{
    vec_each (other, &pending) {
        if ((*other)->slot != slot)
            continue;
        if ((*other)->questions.count < MAX_WAITING_QUESTIONS)
            vec_push(&(*other)->questions, id);
        else
            answer(id, GATEWAY_FAILED, 0);
        return;
    }
    struct first_answer *first = xcalloc(1, sizeof(*first));
    *first = (struct first_answer){
        .slot = slot, .receipt.done = on_logged, .hook.done = on_hook_updated};
    vec_push(&first->questions, id);
    vec_push(&pending, first);
    struct event event = {.kind = EVENT_DNS, .host = names_at(slot), .rule = rule};
    unenforced_mark(policy, (struct destination){.name = event.host}, &event);
    if (*names_state(slot) == NAME_LOGGED)
        on_logged(&first->receipt, true);
    else
        log_commit(&event, &first->receipt);
}

static const char *own_name(void)
{
    static char name[HOSTNAME_SIZE];
    char given[HOSTNAME_SIZE] = "";

    if (!*name && (gethostname(given, sizeof(given) - 1) < 0 ||
                   !hostname_normalize(given, strlen(given), name)))
        string_copy(name, sizeof(name), "localhost");
    return name;
}

static void answer_special(const struct gateway_message *question, const char *name,
                           const struct lookup_verdict *verdict)
{
    if (verdict->kind == LOOKUP_RECORDS) {
        struct event event = {.kind = EVENT_DNS, .host = name, .rule = verdict->rule};

        unenforced_mark(policy, (struct destination){.name = verdict->host}, &event);
        records_answer(gateway, question, &event);
    } else if (verdict->kind == LOOKUP_UNNAMED) {
        event_trouble("the SRV records of %s were not looked up, since no rule spells that name "
                      "out; add --allow %s",
                      verdict->host, verdict->host);
        refuse(question, GATEWAY_DENIED, "no rule spells out the service's name", true);
    } else {
        refuse(question, GATEWAY_DENIED, "not on the allowlist, and harmless", true);
    }
}

void lookups_answer(const struct gateway_message *question)
{
    char name[HOSTNAME_SIZE];
    struct destination to = {.name = name};

    if (question->detail != 0 ||
        !hostname_normalize(question->name, strlen(question->name), name)) {
        refuse(question, GATEWAY_DENIED, "not a host name", string_equal(question->name, "."));
        return;
    }
    struct lookup_verdict special = lookup_decide(policy, name, question->port, own_name());
    if (special.kind != LOOKUP_PLAIN) {
        answer_special(question, name, &special);
        return;
    }
    struct verdict verdict = decide_destination(policy, to);
    if (!verdict.allowed && decide_outcome(policy, to, &verdict) != OUTCOME_ASK) {
        struct recent *recent = recent_for(name);

        if (starts_a_lookup(name, question->port))
            recent->is_withheld =
                refuse_destination(policy, (struct destination){.name = special.host},
                                   (struct event){.kind = EVENT_DNS, .host = name});
        answer(question->id, recent->is_withheld ? GATEWAY_WITHHELD : GATEWAY_DENIED, 0);
        return;
    }
    unsigned slot = names_slot(name);
    if (slot == 0)
        refuse(question, GATEWAY_FAILED, "too many different names in one run", false);
    else if (*names_state(slot) == NAME_ANSWERED)
        answer(question->id, GATEWAY_OK, slot);
    else
        answer_first(question->id, slot, verdict.rule);
}
