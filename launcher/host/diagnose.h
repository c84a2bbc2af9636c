/* SPDX-License-Identifier: MIT */
/* Turns the kernel's terse refusals during setup into their cause and its fix. */
#pragma once

enum diagnose_step {
    DIAGNOSE_NAMESPACES, /* clone() with the namespace flags */
    DIAGNOSE_NETWORK,    /* unshare(CLONE_NEWNET), within them */
    DIAGNOSE_CGROUP,     /* unshare(CLONE_NEWCGROUP), within them */
    DIAGNOSE_PRIVILEGE,  /* the id maps, or the first use of a capability in the new namespace */
    DIAGNOSE_MOUNT,      /* the first calls of the mount API */
    DIAGNOSE_PROC,       /* mounting a new /proc */
};

/* Dies with "cannot WHAT: CAUSE" and a fix, judging by errno. The host's /proc is still in view. */
_Noreturn void diagnose_die(enum diagnose_step step, const char *what);
