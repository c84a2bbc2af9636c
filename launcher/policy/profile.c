#include "policy/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "config.h"
#include "host/host.h"
#include "host/install.h"
#include "host/places.h"
#include "policy/difference.h"
#include "policy/source.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What an editor or a package manager leaves, or a file that was renamed to turn it off. */
static bool is_set_aside(const char *name)
{
    return strchr(".#", *name) || string_after(name, "README") || string_ends_with(name, "~") ||
           (strstr(name, ".conf.") && !string_ends_with(name, ".txt"));
}

static void add_extensions(const char *profiles, const char *name, strings *files)
{
    autofree char *folder = xasprintf("%s/%s.d", profiles, name);
    size_t first = files->count;

    if (!source_may_exist(folder))
        return;
    autodir DIR *listing = host_list(folder, HOST_ANY);
    if (!listing)
        die_errno("cannot read %s, which extends the profile", folder);
    for (const struct dirent *entry; (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);

        if (*entry->d_name != '.' && string_ends_with(path, ".conf"))
            vec_push(files, take_memory(&path));
        else if (!is_set_aside(entry->d_name))
            difference_add(DIFFERENCE_WARNS, path, error_of("%s is not read", path),
                           "end its name in .conf, or move it away");
    }
    if (files->count > first)
        qsort(files->items + first, files->count - first, sizeof(*files->items), by_name);
}

void profile_find(const char *name, strings *files)
{
    if (strchr(name, '/'))
        return;
    autofree char *own_folder = path_join(places_config(), "profiles");
    autofree char *own = xasprintf("%s/%s.conf", own_folder, name);
    autofree char *shipped = xasprintf("%s/profiles/%s.conf", install_data(), name);
    bool has_own_folder = source_may_exist(own_folder);

    if (has_own_folder && source_may_exist(own))
        vec_push(files, take_memory(&own));
    else if (path_exists(shipped))
        vec_push(files, take_memory(&shipped));
    if (files->count > 0)
        add_extensions(SYSCONFDIR "/agentjail/profiles", name, files);
    if (has_own_folder)
        add_extensions(own_folder, name, files);
}
