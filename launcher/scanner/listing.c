/* SPDX-License-Identifier: MIT */
#include "scanner/listing.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "scanner/scope.h"

enum {
    MAX_SEARCHED = 200, /* with more names, asking the kernel is quicker */
};

struct listing {
    char *folder;
    strings names;
    /* It is whole, and no name in it could answer to another spelling than by ASCII case. */
    bool conclusive;
};

static struct listing top, latest;

static void forget(struct listing *listing)
{
    release_memory(&listing->folder);
    strings_free(&listing->names);
}

static bool is_ascii(const char *name)
{
    while (*name && isascii(*name))
        name++;
    return !*name;
}

static const struct listing *list(const char *folder)
{
    struct listing *listing = string_equal(folder, scope.workspace) ? &top : &latest;

    if (string_equal(folder, listing->folder))
        return listing;
    forget(listing);
    listing->folder = xstrdup(folder);
    autodir DIR *entries = scope_list(folder);
    listing->conclusive = entries != NULL;
    while (entries && listing->names.count <= LISTING_MAX_NAMES) {
        errno = 0;
        const struct dirent *entry = file_next_entry(entries);

        listing->conclusive &= entry ? is_ascii(entry->d_name) : errno == 0;
        if (!entry)
            break;
        vec_push(&listing->names, xstrdup(entry->d_name));
    }
    listing->conclusive &= listing->names.count <= MAX_SEARCHED;
    return listing;
}

const strings *listing_names(const char *folder)
{
    static const strings none;

    return listing_rules_out(folder) ? &none : &list(folder)->names;
}

bool listing_rules_out(const char *path)
{
    if (!path_within(path, scope.workspace) || string_equal(path, scope.workspace))
        return false;
    const struct listing *listing = list(scope.workspace);
    const char *name = path_relative(path, scope.workspace);
    size_t length = strcspn(name, "/");

    if (!listing->conclusive || !is_ascii(name) || string_after(name, ".."))
        return false;
    vec_each (entry, &listing->names)
        if (strncasecmp(*entry, name, length) == 0 && !(*entry)[length])
            return false;
    return true;
}

void listing_forget(void)
{
    forget(&top);
    forget(&latest);
}
