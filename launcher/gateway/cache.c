#include "gateway/cache.h"

#include <string.h>

#include "base/text.h"

enum {
    PLACES = 251,
};

/* A key has one place, and a newcomer takes it. Each message holds its own key in unused fields. */
static struct wire_message *answers[PLACES];
static struct wire_message *routes[PLACES];

static size_t place_of(const void *key, size_t length, size_t place)
{
    for (size_t i = 0; i < length; i++)
        place = place * 31 + ((const uint8_t *)key)[i];
    return place % PLACES;
}

static struct wire_message *store(struct wire_message **place, const struct wire_message *message)
{
    if (!*place)
        *place = xcalloc(1, sizeof(**place));
    **place = *message;
    return *place;
}

const struct wire_message *cache_answer(const char *name)
{
    const struct wire_message *answer = answers[place_of(name, strlen(name), 0)];

    return answer && string_equal(answer->name, name) ? answer : NULL;
}

const struct wire_message *cache_route(struct address address, uint16_t port)
{
    const struct wire_message *route = routes[place_of(&address, sizeof(address), port)];

    return route && route->port == port && address_equal(route->address, address) ? route : NULL;
}

void cache_put_answer(const char *name, const struct wire_message *answer)
{
    if (answer->status != WIRE_OK)
        return;
    struct wire_message *stored = store(&answers[place_of(name, strlen(name), 0)], answer);
    string_copy(stored->name, sizeof(stored->name), name);
}

void cache_put_route(struct address address, uint16_t port, const struct wire_message *route)
{
    if (route->status != WIRE_OK)
        return;
    struct wire_message *stored = store(&routes[place_of(&address, sizeof(address), port)], route);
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
