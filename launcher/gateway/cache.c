/* SPDX-License-Identifier: MIT */
#include "gateway/cache.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

enum {
    SLOTS = 251,
};

/* Each key has one slot, and a new entry overwrites it. Unused fields of a message hold its key. */
static struct gateway_message *answers[SLOTS];
static struct gateway_message *routes[SLOTS];

static size_t slot_of(const void *key, size_t length, uint16_t port)
{
    return (hash_fnv1a(HASH_START, key, length) + port) % SLOTS;
}

static struct gateway_message *store(struct gateway_message **slot,
                                     const struct gateway_message *message)
{
    if (!*slot)
        *slot = xcalloc(1, sizeof(**slot));
    **slot = *message;
    return *slot;
}

const struct gateway_message *cache_answer(const char *name)
{
    const struct gateway_message *answer = answers[slot_of(name, strlen(name), 0)];

    return answer && string_equal(answer->name, name) ? answer : NULL;
}

const struct gateway_message *cache_route(struct address address, uint16_t port)
{
    const struct gateway_message *route = routes[slot_of(&address, sizeof(address), port)];

    return route && route->port == port && address_equal(route->address, address) ? route : NULL;
}

void cache_put_answer(const char *name, const struct gateway_message *answer)
{
    if (answer->status != GATEWAY_OK)
        return;
    struct gateway_message *stored = store(&answers[slot_of(name, strlen(name), 0)], answer);
    string_copy(stored->name, sizeof(stored->name), name);
}

void cache_put_route(struct address address, uint16_t port, const struct gateway_message *route)
{
    if (route->status != GATEWAY_OK)
        return;
    struct gateway_message *stored =
        store(&routes[slot_of(&address, sizeof(address), port)], route);
    stored->address = address;
    stored->port = port;
}

void cache_forget(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        release_memory(&answers[i]);
        release_memory(&routes[i]);
    }
}
