/* SPDX-License-Identifier: MIT */
/* A copy of a login has a stamp, and a file of placeholders has none. */
#include "supervisor/login/login_scrub.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"
#include "host/places.h"
#include "supervisor/home/home_store.h"
#include "supervisor/login/login_copy.h"
#include "supervisor/login/login_file.h"

enum {
    MAX_STAMP = 32,
};

/* `state` is a workspace's folder. False if a copy is still there. */
static bool scrub(const struct policy *policy, const struct home_copy *paths, const char *state,
                  bool is_own, bool rescues)
{
    const char *profile = policy->profile ?: "none";
    autofree char *stamp = xasprintf("%s/" HOME_STORE_STAMPS "/%s/%s", state, profile, paths->file);
    autofree char *homes_path = path_join(state, HOME_KEPT_FOLDER);
    autotext struct text text = {0};
    uint64_t agreed;

    if (!host_read(stamp, HOST_CONTAINED, MAX_STAMP, &text) ||
        !string_to_number(text.data, UINT64_MAX, &agreed))
        return true;
    autoclose int homes = host_open(homes_path, O_RDONLY | O_DIRECTORY, HOST_CONTAINED);
    /* A box that is running still needs its copy. */
    if (!is_own && homes >= 0 && flock(homes, LOCK_EX | LOCK_NB) < 0)
        return false;
    autoclose int home = file_open_exact(homes, profile, O_PATH | O_DIRECTORY, 0);
    autotext struct text copy = {0};
    bool is_copy = file_read_exact(home, paths->file, LOGIN_MAX_BYTES, &copy) &&
                   !strstr(text_string(&copy), LOGIN_MARK);

    if (rescues && is_copy && agreed && home_store_digest(copy.data, copy.length) != agreed &&
        !login_copy_rescue(policy, paths, &copy, agreed))
        return false;
    /* login_broker_start() replaces this workspace's, whatever its folder's mode. */
    if (is_copy && !login_file_remove(home, paths->file) && !is_own)
        return false;
    autofree char *history = xasprintf("%s" HOME_STORE_BASE, stamp);
    unlink(history);
    unlink(stamp);
    return true;
}

static void scrub_others(const struct policy *policy, const struct home_copy *paths,
                         const char *own, bool rescues)
{
    autofree char *all = path_parent(own);
    autofree char *marks = path_join(places_state(), "scrubbed");
    autofree char *mark = xasprintf("%s/%s-%016llx", marks, policy->profile ?: "none",
                                    (unsigned long long)login_file_digest(paths->file));
    bool complete = true;
    size_t others = 0;

    if (path_exists(mark))
        return;
    autodir DIR *listing = host_list(all, HOST_CONTAINED);
    for (struct dirent *entry; listing && (entry = file_next_entry(listing));) {
        autofree char *state = path_join(all, entry->d_name);

        if (!string_equal(state, own)) {
            others++;
            complete &= scrub(policy, paths, state, false, rescues);
        }
    }
    autoclose int folder = complete && others > 0 ? host_make_folder(marks) : -1;
    if (folder >= 0)
        file_replace(folder, path_name(mark), &(struct text){0}, 0600);
}

void login_scrub(const struct policy *policy, const struct home_copy *paths, bool rescues)
{
    autofree char *own = places_workspace_state(policy->workspace);

    if (!scrub(policy, paths, own, true, rescues))
        die_with_fix(error_of("the kept home has a newer login than ~/%s, and it cannot be moved",
                              paths->file),
                     "mend the cause above, or give that login up with `agentjail reset`");
    scrub_others(policy, paths, own, rescues);
}
