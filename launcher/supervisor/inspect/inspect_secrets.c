/* SPDX-License-Identifier: MIT */
#include "supervisor/inspect/inspect_secrets.h"

#include "policy/decide.h"
#include "supervisor/inspect/inspect_link.h"

_Static_assert((int)INSPECT_MAX_SECRETS <= (int)INSPECTOR_SECRETS,
               "a set has a bit for each secret");

static VEC(struct inspect_secret *) secrets;
static uint64_t present;
static uint64_t asked;
static void (*tell)(uint64_t secret, const char *failure);

static uint64_t bit(size_t id)
{
    return UINT64_C(1) << id;
}

static uint32_t id_of(const struct inspect_secret *secret)
{
    uint32_t id = 0;

    while (secrets.items[id] != secret)
        id++;
    return id;
}

static void send_value(const struct inspect_secret *secret, const char *value)
{
    uint32_t id = id_of(secret);

    present = value ? present | bit(id) : present & ~bit(id);
    inspect_link_send(&(struct inspector_message){.type = INSPECTOR_SECRET,
                                                  .id = id,
                                                  .texts = {secret->placeholder, value}},
                      NULL);
}

static void settle(const struct inspect_secret *secret, const char *failure)
{
    uint64_t self = bit(id_of(secret));

    if (asked & self) {
        asked &= ~self;
        tell(self, failure);
    }
}

bool inspect_secret_add(struct inspect_secret *secret)
{
    if (secrets.count == INSPECT_MAX_SECRETS)
        return false;
    vec_push(&secrets, secret);
    send_value(secret, NULL);
    return true;
}

void inspect_secret_set(struct inspect_secret *secret, const char *value)
{
    send_value(secret, value);
    settle(secret, NULL);
}

void inspect_secret_withdraw(struct inspect_secret *secret)
{
    send_value(secret, NULL);
}

void inspect_secret_fail(struct inspect_secret *secret, const char *reason)
{
    settle(secret, reason);
}

uint64_t secret_bits_of(struct destination to)
{
    uint64_t set = 0;

    for (size_t id = 0; id < secrets.count; id++)
        if (decide_secret_guards(&secrets.items[id]->hosts, to))
            set |= bit(id);
    return set;
}

uint64_t secret_bits_for(struct destination to, enum gateway_check check)
{
    uint64_t set = 0;

    for (size_t id = 0; id < secrets.count && check != GATEWAY_CHECK_NONE; id++)
        if (decide_secret_check(&secrets.items[id]->hosts, to) == check)
            set |= bit(id);
    return set;
}

uint64_t secret_bits_missing(uint64_t set)
{
    return set & ~present;
}

bool secret_bits_share(uint64_t set)
{
    return set && (secret_bits_first(set)->shares_hosts || secret_bits_share(set & (set - 1)));
}

uint64_t secret_bits_standing(uint64_t set, enum secret_standing standing)
{
    for (size_t id = 0; id < secrets.count; id++)
        if (secrets.items[id]->standing != standing)
            set &= ~bit(id);
    return set;
}

const struct inspect_secret *secret_bits_first(uint64_t set)
{
    return secrets.items[__builtin_ctzll(set)];
}

void secret_bits_want(uint64_t set, void (*settled)(uint64_t secret, const char *failure))
{
    tell = settled;
    for (size_t id = 0; id < secrets.count; id++) {
        if (set & ~present & ~asked & bit(id)) {
            asked |= bit(id);
            secrets.items[id]->wanted(secrets.items[id]);
        }
    }
}

void secret_bits_used(uint64_t set, const char *host)
{
    for (size_t id = 0; id < secrets.count; id++)
        if (set & bit(id))
            secrets.items[id]->used(secrets.items[id], host);
}

void secret_bits_refused(uint64_t set, const char *host)
{
    for (size_t id = 0; id < secrets.count; id++)
        if (set & bit(id))
            secrets.items[id]->refused(secrets.items[id], host);
}
