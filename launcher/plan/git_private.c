/* SPDX-License-Identifier: MIT */
#include "plan/git_private.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/path.h"
#include "host/host.h"
#include "host/places.h"
#include "plan/held_scope.h"
#include "plan/protect.h"
#include "plan/survey.h"

#define BOX_COPIES PLAN_RUN_DIR "/git"
#define BOX_LINKS PLAN_RUN_DIR "/git-links"

/* Root may run with a user's HOME, and the boxes of one cannot open the files of the other. */
const char *git_private_name(void)
{
    return geteuid() == 0 ? "git-config-root" : "git-config";
}

char *git_private_store(const char *workspace)
{
    return held_scope_path(workspace, held_scope(), git_private_name());
}

uint64_t git_private_id(const char *path)
{
    return hash_fnv1a(HASH_START, path, strlen(path));
}

char *git_private_tree(const char *config, const char *workspace)
{
    autofree char *folder = path_parent(config);
    autofree char *worktrees = path_join(folder, "worktrees");
    const char *own = survey_git_folder();
    const char *rest = strstr(folder, "/.git/modules/");
    struct text tree = {0};

    if (own && (string_equal(own, folder) || path_within(own, worktrees)))
        return xstrdup(workspace);
    if (!rest)
        return path_parent(folder);
    text_add_bytes(&tree, folder, (size_t)(rest - folder));
    for (rest += strlen("/.git"); rest; rest = strstr(rest, "/modules/")) {
        rest += strlen("/modules");
        const char *next = strstr(rest, "/modules/");
        text_add_bytes(&tree, rest, next ? (size_t)(next - rest) : strlen(rest));
    }
    return text_take(&tree);
}

/* An included file, and one that a policy line protects, stay read-only. */
static bool is_repository_config(const struct protection *protection)
{
    struct stat info;

    if (protection->kind != PROTECT_READ_ONLY || !protection->git_config || !protection->from_git ||
        !protection->source || protection->in_held)
        return false;
    const char *name = path_name(protection->source);
    autofree char *folder = path_parent(protection->source);
    autofree char *head = path_join(folder, "HEAD");
    return (string_equal(name, "config") || string_equal(name, "config.worktree")) &&
           lstat(head, &info) == 0 &&
           (protection->absent || (lstat(protection->source, &info) == 0 && S_ISREG(info.st_mode)));
}

static bool can_make(const char *folder)
{
    if (access(folder, W_OK) == 0)
        return true;
    if (errno != ENOENT)
        return false;
    autofree char *parent = path_parent(folder);
    return can_make(parent);
}

static bool mount_store(struct plan *plan)
{
    autofree char *store = git_private_store(plan->policy->workspace);
    autofree char *copies = path_join(store, GIT_PRIVATE_COPIES);
    struct error error;

    if (!host_trusts(places_state(), HOST_CONTAINED, &error)) {
        report_because(&error, "git's config is read-only in the box");
        return false;
    }
    if (!can_make(store)) {
        report_with_fix(error_of("git's config is read-only in the box: cannot write in %s: %s",
                                 places_state(), strerror(errno)),
                        "set XDG_STATE_HOME to a folder that you can write");
        return false;
    }
    plan_add(plan, MOUNT_WRITE, FOR_HELD, BOX_COPIES, copies, NULL);
    return true;
}

void git_private_plan(struct plan *plan)
{
    bool mounted = false;

    vec_each (protection, &plan->protections->list) {
        if (!is_repository_config(protection))
            continue;
        if (!mounted && !mount_store(plan))
            return;
        mounted = true;
        uint64_t id = git_private_id(protection->source);
        autofree char *copy = xasprintf(BOX_COPIES "/%016" PRIx64, id);
        protection->link = xasprintf(BOX_LINKS "/%016" PRIx64, id);
        plan_add(plan, MOUNT_LINK, FOR_HELD, protection->link, copy, NULL);
        if (!strings_contain(&plan->protections->configs, protection->source))
            vec_push(&plan->protections->configs, xstrdup(protection->source));
    }
}
