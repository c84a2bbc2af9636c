/* SPDX-License-Identifier: MIT */
#include "base/ids.h"

#include <errno.h>
#include <sys/random.h>

#include "base/report.h"

uint32_t ids_take(struct ids *ids, void *owner)
{
    if (ids->spare.count == 0) {
        vec_push(&ids->owners, owner);
        return (uint32_t)ids->owners.count - 1;
    }
    uint32_t id = ids->spare.items[--ids->spare.count];
    ids->owners.items[id] = owner;
    return id;
}

void ids_release(struct ids *ids, uint32_t id)
{
    ids->owners.items[id] = NULL;
    vec_push(&ids->spare, id);
}

void *ids_owner(const struct ids *ids, uint32_t id)
{
    return id < ids->owners.count ? ids->owners.items[id] : NULL;
}

size_t ids_in_use(const struct ids *ids)
{
    return ids->owners.count - ids->spare.count;
}

void random_fill(void *bytes, size_t length)
{
    for (char *at = bytes; length > 0;) {
        ssize_t count = getrandom(at, length, 0);
        if (count < 0 && errno != EINTR)
            die_errno("cannot get random bytes");
        if (count > 0) {
            at += count;
            length -= (size_t)count;
        }
    }
}
