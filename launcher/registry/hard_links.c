/* SPDX-License-Identifier: MIT */
#include "registry/hard_links.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"

enum {
    MAX_ENTRIES = 256, /* of all the folders that one pattern lists */
};

static bool has_link(const char *folder, const char *pattern, unsigned *entries)
{
    autofree char *part = xstrndup(pattern, strcspn(pattern, "/"));
    const char *rest = pattern + strlen(part);
    struct stat info;

    if (!strchr(part, '*')) {
        autofree char *path = path_join(folder, part);

        return lstat(path, &info) == 0 &&
               (*rest ? S_ISDIR(info.st_mode) && has_link(path, rest + 1, entries)
                      : S_ISREG(info.st_mode) && info.st_nlink > 1);
    }
    autodir DIR *listing = host_list(folder, HOST_CONTAINED);
    for (const struct dirent *entry;
         listing && ++*entries <= MAX_ENTRIES && (entry = file_next_entry(listing));) {
        autofree char *path = path_join(folder, entry->d_name);

        if (entry->d_type == DT_DIR && fnmatch(part, entry->d_name, FNM_PERIOD) == 0 &&
            has_link(path, rest + 1, entries))
            return true;
    }
    return false;
}

/* `pattern` leads from the project to a file that each package has. */
static bool check(struct discovery *discovery, const char *pattern, const char *remedy)
{
    autofree char *here = getcwd(NULL, 0);
    autofree char *name = xstrndup(pattern, strcspn(pattern, "/"));
    const char *project = discovery->workspace;

    if (!has_link(project, pattern, &(unsigned){0})) {
        if (!here || string_equal(here, project) || !path_within(here, project) ||
            !has_link(here, pattern, &(unsigned){0}))
            return false;
        project = here;
    }
    autofree char *path = path_join(project, name);
    autofree char *fix = xasprintf("add --protect %s; or outside a box, %s, then delete %s and "
                                   "install again",
                                   name, remedy, name);
    discover_difference(discovery, DIFFERENCE_WARNS, path,
                        error_of("%s has hard links to a cache outside the box, so an edit there "
                                 "can reach your other projects",
                                 name),
                        fix);
    return true;
}

void hard_links_check_node(struct discovery *discovery)
{
    static const char *const layouts[][2] = {
        {"node_modules/.pnpm/*/node_modules/*/package.json",
         "run `pnpm config set -g package-import-method clone-or-copy`"},
        {"node_modules/.bun/*/node_modules/*/package.json", "give Bun --backend=copyfile"},
        {"node_modules/*/package.json",
         "give Bun --backend=copyfile or set Yarn's nmMode to classic"},
    };

    for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
        if (check(discovery, layouts[i][0], layouts[i][1]))
            return;
}

void hard_links_check_python(struct discovery *discovery)
{
    check(discovery, ".venv/lib/*/site-packages/*.dist-info/METADATA",
          "set link-mode = \"copy\" in ~/.config/uv/uv.toml");
}
