#include "gateway/cache.h"

#include <string.h>

#include "base/text.h"

enum {
    PLACES = 251,
};

/* A key has one place, and a newcomer takes it. Each message holds its own key in unused fields. */
static struct gateway_message *answers[PLACES];
static struct gateway_message *routes[PLACES];

static size_t place_of(const void *key, size_t length, size_t place)
{
    for (size_t i = 0; i < length; i++)
        place = place * 31 + ((const uint8_t *)key)[i];
    return place % PLACES;
}

static struct gateway_message *store(struct gateway_message **place,
                                     const struct gateway_message *message)
{
    if (!*place)
        *place = xcalloc(1, sizeof(**place));
    **place = *message;
    return *place;
}

const struct gateway_message *cache_answer(const char *name)
{
    const struct gateway_message *answer = answers[place_of(name, strlen(name), 0)];

    return answer && string_equal(answer->name, name) ? answer : NULL;
}

const struct gateway_message *cache_route(struct address address, uint16_t port)
{
    const struct gateway_message *route = routes[place_of(&address, sizeof(address), port)];

    return route && route->port == port && address_equal(route->address, address) ? route : NULL;
}

void cache_put_answer(const char *name, const struct gateway_message *answer)
{
    if (answer->status != GATEWAY_OK)
        return;
    struct gateway_message *stored = store(&answers[place_of(name, strlen(name), 0)], answer);
    string_copy(stored->name, sizeof(stored->name), name);
}

void cache_put_route(struct address address, uint16_t port, const struct gateway_message *route)
{
    if (route->status != GATEWAY_OK)
        return;
    struct gateway_message *stored =
        store(&routes[place_of(&address, sizeof(address), port)], route);
    stored->address = address;
    stored->port = port;
}

void cache_forget(void)
{
    for (size_t i = 0; i < PLACES; i++) {
        release_memory(&answers[i]);
        release_memory(&routes[i]);
    }
}
