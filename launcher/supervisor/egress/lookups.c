#include "supervisor/egress/lookups.h"

#include <string.h>

#include "base/loop.h"
#include "base/text.h"
#include "policy/decide.h"
#include "supervisor/egress/hookmaps.h"
#include "supervisor/egress/names.h"
#include "supervisor/events/log.h"

enum {
    TYPE_A = 1,
    TYPE_AAAA = 28,
    RECENT_NAMES = 32,
    SAME_LOOKUP_MS = 1000,
};

struct recent {
    char name[HOSTNAME_SIZE];
    uint64_t seen_at;
    unsigned lookups;
    unsigned queries[3]; /* A, AAAA, any other */
};

static struct recent *recent_for(const char *name)
{
    static struct recent recents[RECENT_NAMES];
    static size_t oldest;

    for (size_t i = 0; i < RECENT_NAMES; i++)
        if (string_equal(recents[i].name, name))
            return &recents[i];
    struct recent *recent = &recents[oldest++ % RECENT_NAMES];
    recent->seen_at = 0;
    string_copy(recent->name, sizeof(recent->name), name);
    return recent;
}

/* One lookup asks for several types, so a name counts as often as its most asked type. */
static bool starts_a_lookup(const char *name, uint16_t type)
{
    struct recent *recent = recent_for(name);
    uint64_t now = loop_now();

    if (now - recent->seen_at > SAME_LOOKUP_MS)
        recent->lookups = recent->queries[0] = recent->queries[1] = recent->queries[2] = 0;
    recent->seen_at = now;
    if (++recent->queries[type == TYPE_A ? 0 : type == TYPE_AAAA ? 1 : 2] <= recent->lookups)
        return false;
    recent->lookups++;
    return true;
}

static void refuse_for(const struct gateway_message *question, const char *reason)
{
    if (starts_a_lookup(question->name, question->port))
        refusals_add(&(struct refusal){.host = question->name, .lookup = true, .reason = reason});
}

static bool tell(const struct policy *policy, unsigned slot, const struct verdict *verdict)
{
    if (names_is_told(slot))
        return true;
    struct text line = log_begin("dns");
    log_string(&line, "verdict", "allow");
    log_string(&line, "host", names_at(slot));
    log_string(&line, "rule", verdict->allowed ? verdict->rule->text : "--ask");
    if (!log_commit(&line))
        return false;
    hookmaps_add_name(policy, slot);
    names_mark_told(slot);
    return true;
}

void lookups_answer(const struct policy *policy, const struct gateway_message *question,
                    struct gateway_message *answer)
{
    char name[HOSTNAME_SIZE];
    struct destination to = {.name = name};

    answer->status = GATEWAY_DENIED;
    if (question->detail != 0 ||
        !hostname_normalize(question->name, strlen(question->name), name)) {
        refuse_for(question, "not a host name");
        return;
    }
    struct verdict verdict = decide_destination(policy, to);
    if (!verdict.allowed && !decide_asks(policy, to, &verdict)) {
        if (starts_a_lookup(name, question->port))
            decide_refuse(policy, to, (struct refusal){.lookup = true});
        return;
    }
    unsigned slot = names_slot(name);
    if (slot == 0)
        refuse_for(question, "too many different names in one run");
    answer->status = slot != 0 && tell(policy, slot, &verdict) ? GATEWAY_OK : GATEWAY_FAILED;
    answer->address = address_of_slot(slot, AF_INET);
}
