/* SPDX-License-Identifier: MIT */
#include "policy/profile.h"

#include <string.h>

#include "base/path.h"
#include "host/places.h"
#include "policy/machine.h"
#include "policy/source.h"

static void add_extensions(const char *parent, const char *name, strings *files)
{
    autofree char *folder = xasprintf("%s/profiles/%s.d", parent, name);

    source_add_folder(folder, files);
}

void profile_find(const char *name, strings *files)
{
    if (strchr(name, '/'))
        return;
    autofree char *own_folder = path_join(places_config(), "profiles");
    bool has_own_folder = source_may_exist(own_folder);
    char *first = (has_own_folder ? source_find : source_find_shared)("profiles", "profiles", name);

    if (first)
        vec_push(files, first);
    if (first && machine_folder())
        add_extensions(machine_folder(), name, files);
    if (has_own_folder)
        add_extensions(places_config(), name, files);
}
