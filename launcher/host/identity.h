/* SPDX-License-Identifier: MIT */
/*
 * Whom a box runs as. An ordinary user stays who they are. Root becomes the sudo user, else the
 * workspace's owner. If that is root too, the supervisor stays root and the box is "shifted": it
 * calls itself root, but is an unprivileged id on the host, and the paths that the user adds to it
 * are idmapped mounts.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct identity {
    uid_t uid; /* as the box sees them; the supervisor's too, once identity_assume() has run */
    gid_t gid;
    uid_t host_uid; /* what they are on the host */
    gid_t host_gid;
    bool shifted;
};

/* Decides the identity, once, and changes nothing yet. */
const struct identity *identity_choose(const char *workspace);
/* Drops root, if that was decided, and keeps only what identity_borrow() needs; or dies. */
void identity_assume(void);
/* Dies if root has too few capabilities to start a box as that identity. */
void identity_require_box(void);
/* Raises or lowers the capabilities that let a former root reach its own undumpable child. */
void identity_borrow(bool raised);
/* Drops those capabilities too, and makes the process undumpable. */
void identity_settle(void);

/*
 * Brackets the supervisor's use of descriptors that came from the box (its home, its run_dir), so
 * that files are made as the box's user. It costs nothing unless the box is shifted.
 */
void identity_as_box(bool inside);
/* Makes a child that has joined the box's user namespace the box's user, or dies. */
void identity_enter(void);
