/* SPDX-License-Identifier: MIT */
#include "supervisor/home/home_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/home.h"
#include "plan/home_lock.h"

enum {
    MAX_STAMP = 32,
};

static const char *review_layer;

static char *state_path(const char *workspace, const char *name)
{
    autofree char *state = places_workspace_state(workspace);

    return path_join(state, name);
}

/* Opens a subfolder, and first creates it or replaces whatever a box left under its name. */
static int make_child(int parent, const char *name)
{
    struct stat info;

    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
            return -1;
    } else if (!S_ISDIR(info.st_mode)) {
        unlinkat(parent, name, 0);
        mkdirat(parent, name, 0700);
    } else if ((info.st_mode & 0700) != 0700) {
        (void)!fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    }
    return file_open_exact(parent, name, O_RDONLY | O_DIRECTORY, 0);
}

void home_store_claim(const struct policy *policy)
{
    if (policy->home != HOME_KEEP)
        return;
    autofree char *kept = home_kept_path(policy);
    autofree char *path = state_path(policy->workspace, HOME_KEPT_FOLDER);
    /* The lock is on the folder above the homes, which no box can open. It is never closed. */
    int homes = host_make_folder(path);
    autoclose int home = -1;

    if (homes < 0 || (flock(homes, LOCK_SH) < 0 && errno != ENOLCK) ||
        (home = make_child(homes, path_name(kept))) < 0)
        die_with_fix(error_of("cannot keep a home in %s: %s", path, strerror(errno)),
                     "set XDG_STATE_HOME to a folder that you can write, or use --home discard");
    home_lock_take(policy);
}

bool home_store_remove(const char *workspace, strings *removed, struct error *error)
{
    autofree char *path = state_path(workspace, HOME_KEPT_FOLDER);
    autofree char *stamps = state_path(workspace, HOME_STORE_STAMPS);
    autofree char *conversations = state_path(workspace, HOME_STORE_CONVERSATIONS);
    autodir DIR *homes = host_list(path, HOST_CONTAINED);

    if (!homes)
        return errno == ENOENT || error_set(error, "cannot open %s: %s", path, strerror(errno));
    /* Deleting a mount point from outside would take the protection off it in the running box. */
    if (flock(dirfd(homes), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set_with_fix(error,
                                  error_of("a running box is using a kept home of this workspace"),
                                  "end it first, with: agentjail stop");
    for (struct dirent *entry; (entry = file_next_entry(homes));) {
        if (!file_remove_tree(dirfd(homes), entry->d_name))
            return error_set(error, "cannot delete %s/%s: %s", path, entry->d_name,
                             strerror(errno));
        vec_push(removed, xstrdup(entry->d_name));
    }
    if (!file_remove_tree(AT_FDCWD, conversations))
        return error_set(error, "cannot delete %s: %s", conversations, strerror(errno));
    return file_remove_tree(AT_FDCWD, stamps) ||
           error_set(error, "cannot delete %s: %s", stamps, strerror(errno));
}

void home_store_use_layer(const char *layer)
{
    review_layer = layer;
}

static char *stamp_path(const struct policy *policy, const char *file, int access)
{
    autofree char *own =
        review_layer ? xasprintf("%s/" HOME_STORE_STAMPS "/%s", review_layer, file) : NULL;

    if (own && (access == W_OK || path_exists(own)))
        return take_memory(&own);
    autofree char *stamps = state_path(policy->workspace, HOME_STORE_STAMPS);

    return xasprintf("%s/%s/%s", stamps, policy->profile ? policy->profile : "none", file);
}

uint64_t home_store_stamp(const struct policy *policy, const char *file)
{
    autotext struct text text = {0};
    uint64_t stamp;

    if (policy->home != HOME_KEEP)
        return 0;
    autofree char *path = stamp_path(policy, file, R_OK);
    return host_read(path, HOST_CONTAINED, MAX_STAMP, &text) &&
                   string_to_number(text.data, UINT64_MAX, &stamp)
               ? stamp
               : 0;
}

static void set_record(const struct policy *policy, const char *file, const struct text *text)
{
    if (policy->home != HOME_KEEP)
        return;
    autofree char *path = stamp_path(policy, file, W_OK);
    autofree char *parent = path_parent(path);
    autoclose int folder = host_make_folder(parent);
    /* With no stamp the real file wins, which is safe; with a stale one it might not. */
    if (!file_replace(folder, path_name(path), text, 0600))
        unlink(path);
}

void home_store_set_stamp(const struct policy *policy, const char *file, uint64_t stamp)
{
    autotext struct text text = {0};

    text_printf(&text, "%" PRIu64, stamp);
    set_record(policy, file, &text);
}

bool home_store_base(const struct policy *policy, const char *file, size_t limit, struct text *base)
{
    autofree char *name = xasprintf("%s" HOME_STORE_BASE, file);
    autofree char *path = stamp_path(policy, name, R_OK);

    return policy->home == HOME_KEEP && host_read(path, HOST_CONTAINED, limit, base);
}

void home_store_set_base(const struct policy *policy, const char *file, const struct text *base)
{
    autofree char *name = xasprintf("%s" HOME_STORE_BASE, file);

    set_record(policy, name, base);
}

uint64_t home_store_digest(const void *bytes, size_t length)
{
    return hash_fnv1a(HASH_START, bytes, length) | 1;
}

bool home_store_put(int home, const char *file, const struct text *contents, mode_t mode)
{
    autofree char *names = xstrdup(file);
    autoclose int folder = fcntl(home, F_DUPFD_CLOEXEC, 0);
    char *name = names;

    for (char *slash; folder >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        autoclose int parent = folder;

        *slash = '\0';
        folder = make_child(parent, name);
    }
    if (folder < 0)
        return false;
    return file_replace(folder, name, contents, mode) ||
           (errno == EISDIR && file_remove_tree(folder, name) &&
            file_replace(folder, name, contents, mode));
}

bool home_store_write(int home, const char *file, const struct text *contents, mode_t mode)
{
    identity_as_box(true);
    bool written = home_store_put(home, file, contents, mode);
    identity_as_box(false);
    return written;
}
