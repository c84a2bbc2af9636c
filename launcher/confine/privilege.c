/* SPDX-License-Identifier: MIT */
#include "confine/privilege.h"

#include <linux/securebits.h>
#include <sys/prctl.h>

#include "base/capability.h"
#include "base/report.h"

/* With these locked, uid 0 regains nothing from exec. */
#define SECURE_BITS \
    (SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP | \
     SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_KEEP_CAPS_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE | \
     SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED)

void privilege_drop_all(void)
{
    /* The ambient set empties along with the permitted one. */
    if (prctl(PR_SET_SECUREBITS, (long)SECURE_BITS, 0L, 0L, 0L) < 0 || !capability_drop_bounds() ||
        !capability_set((struct capabilities){0}) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        die_errno("cannot drop capabilities");
}
