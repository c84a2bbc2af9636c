/* SPDX-License-Identifier: MIT */
/* The kernel's mount API, by descriptor. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's values. Its header and the C library's clash in some versions. */
enum mount_attribute {
    ATTRIBUTE_READ_ONLY = 0x1,
    ATTRIBUTE_NO_SETUID = 0x2,
    ATTRIBUTE_NO_DEVICES = 0x4,
    ATTRIBUTE_NO_EXEC = 0x8,
};

/* What is open at a descriptor, which may be a link. */
struct mount_place {
    mode_t mode;
    bool is_root; /* of a mount */
};

bool mount_look(int fd, struct mount_place *place);
/* A detached copy of the mounts at and beneath `path`, following no link. "" is `dir` itself. */
int mount_clone(int dir, const char *path);
/* The same for the one mount at `dir`, which shows what the others cover. */
int mount_clone_alone(int dir);
/* Detaches the top mount at `name` in `dir`, which becomes the current folder. */
bool mount_detach(int dir, const char *name);
/* A new, detached file system. `options` is "key", "value", ..., NULL. */
int mount_new(const char *type, const char *const *options, unsigned attributes);
/* Adds attributes and makes the mount private; with `deep`, the mounts beneath it too. */
bool mount_restrict(int mount, unsigned attributes, bool deep);
/* Adds attributes to the mount and those beneath it, and leaves propagation as it is. */
bool mount_add(int mount, unsigned attributes);
/* Removes attributes from this mount alone. */
bool mount_lift(int mount, unsigned attributes);
/* Idmaps a detached copy with the user namespace `users`. */
bool mount_shift(int mount, int users);
/* Attaches `mount` at the place that is open at `target`. */
bool mount_attach(int mount, int target);
