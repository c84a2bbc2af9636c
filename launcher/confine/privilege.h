/* SPDX-License-Identifier: MIT */
/* Drops capabilities. */
#pragma once

/* Empties every capability set, which takes CAP_SETPCAP, and sets no_new_privs; or dies. */
void privilege_drop_all(void);
