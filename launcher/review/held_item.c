/* SPDX-License-Identifier: MIT */
#include "review/held_item.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/path.h"
#include "host/places.h"

bool held_item_is_selected(const strings *paths, const char *path)
{
    vec_each (wanted, paths)
        if (path_within(path, *wanted))
            return true;
    return paths->count == 0;
}

char *held_item_name(const struct held_item *item, const char *workspace)
{
    autofree char *name = places_abbreviate(item->path, workspace);

    return xasprintf("%s%s", name, item->folder ? "/" : "");
}

char *held_item_describe(const struct held_item *item)
{
    return xasprintf("%s%s%s%s", item->setting ?: "", item->setting ? " " : "", item->verb,
                     item->conflict ? ", conflict" : "");
}

char *held_item_digest(const struct held_item *item)
{
    autofree char *key = xasprintf("%s %s %d %lx %s", item->verb, item->setting ?: "",
                                   item->conflict, item->digest, item->path);

    return xasprintf("%016" PRIx64, hash_fnv1a(HASH_START, key, strlen(key)));
}
