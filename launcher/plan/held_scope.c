/* SPDX-License-Identifier: MIT */
#include "plan/held_scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"

#define REVIEWS "held-by-review"
#define GONE ".gone"

static char *chosen;
static char *words;

void held_scope_choose(const char *review)
{
    release_memory(&chosen);
    release_memory(&words);
    chosen = review ? xstrdup(review) : NULL;
    words = review ? xasprintf("--held %s", review) : NULL;
}

const char *held_scope(void)
{
    return chosen;
}

const char *held_scope_words(void)
{
    return words ?: "--held";
}

char *held_scope_path(const char *workspace, const char *review, const char *name)
{
    autofree char *state = places_workspace_state(workspace);
    autofree char *spelled =
        review ? xasprintf("%s/" REVIEWS "/%s/%s", state, review, name) : path_join(state, name);

    return host_state_path(spelled);
}

strings held_scope_list(const char *workspace)
{
    autofree char *path = held_scope_path(workspace, NULL, REVIEWS);
    autodir DIR *listing = host_list(path, HOST_CONTAINED);
    strings reviews = {0};

    for (const struct dirent *entry; listing && (entry = file_next_entry(listing));)
        if (!strchr(entry->d_name, '.'))
            vec_push(&reviews, xstrdup(entry->d_name));
    return reviews;
}

/* Half of a copy would pass for a box's deletions. */
void held_scope_remove(const char *workspace)
{
    if (!chosen)
        return;
    autofree char *path = held_scope_path(workspace, NULL, REVIEWS);
    autoclose int folder = file_open_exact(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    autofree char *gone = xasprintf("%s" GONE, chosen);

    if (folder >= 0 && file_remove_tree(folder, gone) &&
        renameat(folder, chosen, folder, gone) == 0)
        file_remove_tree(folder, gone);
}
