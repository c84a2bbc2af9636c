/* Drops capabilities. Users of this module link libcap. */
#pragma once

/* Empties every capability set, the bounding set too, and sets no_new_privs; or dies. */
void privilege_drop_all(void);
