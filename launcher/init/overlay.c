/* SPDX-License-Identifier: MIT */
#include "init/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "init/mount.h"

struct mount overlay_layer(const struct mount *mount)
{
    return (struct mount){.kind = MOUNT_WRITE,
                          .purpose = FOR_WORKSPACE,
                          .target = mount->target,
                          .source = mount->layer};
}

/* overlayfs takes only attached mounts, and by name. These names need no escaping. */
static char *park(int stage, int copy)
{
    static unsigned parked;
    char *name = xasprintf("review%u", parked++);
    autoclose int taken = copy;
    autoclose int target =
        taken < 0 || mkdirat(stage, name, 0700) < 0 ? -1 : file_open_exact(stage, name, O_PATH, 0);

    if (target < 0 || !mount_restrict(taken, 0, true) || !mount_attach(taken, target))
        die_errno("--review: cannot mount a layer");
    return name;
}

int overlay_mount(const struct mount *mount, int view, int layer, int stage)
{
    autofree char *host = park(stage, view);
    autofree char *own = park(stage, layer);
    autofree char *lower = xasprintf("%s:%s/" OVERLAY_STUBS, host, own);
    autofree char *upper = xasprintf("%s/" OVERLAY_UPPER, own);
    autofree char *work = xasprintf("%s/" OVERLAY_WORK, own);
    /*
     * "userxattr" also rules out redirects and copies of metadata alone, so the upper folder can be
     * read by itself. Without "volatile", each exit would sync the whole file system.
     */
    const char *options[] = {"lowerdir",  lower, "upperdir", upper, "workdir", work, "index", "off",
                             "userxattr", NULL,  "volatile", NULL,  NULL};
    int overlay = fchdir(stage) < 0 ? -1 : mount_new("overlay", options, 0);

    if (overlay < 0 && errno == ENODEV)
        die_with_fix(error_of("--review: this kernel has no overlayfs"), "sudo modprobe overlay");
    if (overlay < 0)
        die_with_fix(
            error_of("--review: cannot lay overlayfs over %s: %s", mount->source, strerror(errno)),
            "keep it and XDG_STATE_HOME on a local file system, such as ext4, XFS or btrfs%s",
            geteuid() == 0 ? "; root's own workspace needs Linux 5.19" : "");
    return overlay;
}
