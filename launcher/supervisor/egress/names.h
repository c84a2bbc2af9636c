/* SPDX-License-Identifier: MIT */
/* The slots that stand for names inside the box. A slot is never given to another name. */
#pragma once

#include "policy/ruleset.h"

/* The name's slot, which it is given if it has none. 0 once they have run out. */
unsigned names_slot(const char *name);
/* One more than the last slot given. */
unsigned names_end(void);
/* The name, which lasts as long as the process; or NULL. */
const char *names_at(unsigned slot);
/* Maps an address that the box dials to its destination: a slot's address stands for its name. */
struct destination names_destination(struct address address, uint16_t port);

enum name_state {
    NAME_NEW,
    NAME_LOGGED,   /* its lookup is in the log, and it belongs in the hook's maps */
    NAME_ANSWERED, /* the box has been told its slot */
};

/* The state of a slot that has been given, for the caller to read or set. */
enum name_state *names_state(unsigned slot);
