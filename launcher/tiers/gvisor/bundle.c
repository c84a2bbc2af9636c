/* SPDX-License-Identifier: MIT */
/*
 * The guest's root is the box's, so the plan's limits hold on the host whatever gVisor does. gVisor
 * caches a root, though, so each place that the box or the host may change is a mount of its own.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "tiers/gvisor/gvisor.h"

static void add_mount(struct text *spec, const char *target, const char *type, const char *source,
                      const char *options)
{
    text_add(spec, "{\"destination\":");
    text_add_json(spec, target);
    text_printf(spec, ",\"type\":\"%s\",\"source\":", type);
    text_add_json(spec, source);
    text_printf(spec, ",\"options\":[%s]},", options);
}

/* runsc cannot mount a socket by itself, but shows one that lies in a folder. */
static bool is_socket(const struct mount *mount)
{
    struct stat info;

    return mount->source && lstat(mount->target, &info) == 0 && S_ISSOCK(info.st_mode);
}

/* gVisor's own tmpfs is far quicker than the host's, but starts empty. */
static bool can_be_tmpfs(const struct plan *plan, const struct mount *mount)
{
    if (mount->kind != MOUNT_PRIVATE || mount->purpose != FOR_SYSTEM)
        return false;
    vec_each (other, &plan->mounts)
        if (path_within(other->target, mount->target) &&
            (other->kind == MOUNT_LINK || other->kind == MOUNT_SEED || is_socket(other)))
            return false;
    return true;
}

static void add_tmpfs(struct text *spec, const char *target)
{
    struct statvfs host;

    if (statvfs(target, &host) < 0)
        die_errno("cannot measure %s", target);
    autofree char *options =
        xasprintf("\"mode=1777\",\"size=%llu\"", (unsigned long long)host.f_blocks * host.f_frsize);
    add_mount(spec, target, "tmpfs", "tmpfs", options);
}

static bool within_any(const strings *folders, const char *path)
{
    vec_each (folder, folders)
        if (path_within(path, *folder))
            return true;
    return false;
}

static bool may_change(const struct mount *mount)
{
    return mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE ||
           (mount->kind == MOUNT_READ &&
            (mount->purpose == FOR_USER || mount->purpose == FOR_WORKSPACE));
}

/* What lies beneath an entry is reached through it. */
static bool is_read_only(const struct plan *plan, const struct mount *mount)
{
    /* A share may be mounted in it. */
    if (string_equal(mount->target, PLAN_RUN_DIR))
        return false;
    vec_each (other, &plan->mounts)
        if ((other->kind == MOUNT_WRITE || other->kind == MOUNT_PRIVATE) &&
            path_within(other->target, mount->target))
            return false;
    return true;
}

bool gvisor_passes_on(const struct plan *plan, const struct mount *view)
{
    /* The mounts that reach runsc are shared, and the kernel does not move such a mount. */
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && path_within(mount->target, view->target))
            return false;
    vec_each (mount, &plan->mounts)
        if (path_within(view->target, mount->target) &&
            !string_equal(view->target, mount->target) && may_change(mount) &&
            !can_be_tmpfs(plan, mount) && (view->kind == MOUNT_READ || !is_read_only(plan, mount)))
            return true;
    return false;
}

static void add_mounts(struct text *spec, const struct plan *plan)
{
    strings bound = {0};
    strings emptied = {0};

    vec_push(&bound, xstrdup(GUEST_ROOT));
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_PIN || within_any(&bound, mount->target) || is_socket(mount))
            continue;
        if (can_be_tmpfs(plan, mount)) {
            add_tmpfs(spec, mount->target);
            vec_push(&emptied, xstrdup(mount->target));
        } else if (may_change(mount) || within_any(&emptied, mount->target)) {
            add_mount(spec, mount->target, "bind", mount->target,
                      is_read_only(plan, mount) ? "\"rbind\",\"ro\"" : "\"rbind\",\"rw\"");
            vec_push(&bound, xstrdup(mount->target));
        }
    }
    /* This one also keeps runsc's state from the guest. */
    add_mount(spec, GUEST_ROOT, "bind", GUEST_SHARED, "\"rbind\",\"ro\"");
    spec->length--;
    strings_free(&bound);
    strings_free(&emptied);
}

static void add_process(struct text *spec, const char *link_name, bool terminal)
{
    text_printf(spec,
                "{\"terminal\":%s,\"user\":{\"uid\":0,\"gid\":0},\"cwd\":\"/\","
                "\"args\":[\"" GUEST_ROOT GUEST_INIT "\",\"%s\"],\"env\":[\"HOME=/\"],"
                "\"noNewPrivileges\":true}",
                terminal ? "true" : "false", link_name);
}

static void write_spec(const char *path, const struct text *spec)
{
    autoclose int file = file_open_exact(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (file < 0 || !file_write_all(file, spec->data, spec->length))
        die_errno("cannot write runsc's bundle");
}

char *gvisor_write_process(const char *link_name, bool terminal)
{
    char *path = xasprintf(GUEST_ROOT "%s.json", link_name);
    autotext struct text spec = {0};

    add_process(&spec, link_name, terminal);
    write_spec(path, &spec);
    return path;
}

void gvisor_write_bundle(const struct plan *plan, bool terminal)
{
    autotext struct text spec = {0};
    char hostname[HOST_NAME_MAX + 1] = "";

    gethostname(hostname, sizeof(hostname) - 1);
    /* The root is read-only already, and runsc cannot remount what the box has locked. */
    text_add(&spec, "{\"ociVersion\":\"1.0.2\",\"root\":{\"path\":\"/\"},\"process\":");
    add_process(&spec, GUEST_LINK, terminal);
    text_add(&spec, ",\"linux\":{\"namespaces\":[{\"type\":\"pid\"},{\"type\":\"mount\"},"
                    "{\"type\":\"ipc\"},{\"type\":\"uts\"}]},\"hostname\":");
    text_add_json(&spec, hostname);
    text_add(&spec, ",\"mounts\":[");
    add_mounts(&spec, plan);
    text_add(&spec, "]}");
    write_spec(GUEST_ROOT "/config.json", &spec);
}
