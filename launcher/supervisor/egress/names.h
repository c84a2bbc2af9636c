/* The slots that stand for names inside the box. A slot is never given to another name. */
#pragma once

#include "policy/ruleset.h"

/* The name's slot, which it is given if it has none. 0 once they have run out. */
unsigned names_slot(const char *name);
/* One more than the last slot given. */
unsigned names_end(void);
/* The name, which lasts as long as the process; or NULL. */
const char *names_at(unsigned slot);
/* What the box means by an address that it dials. */
struct destination names_destination(struct address address, uint16_t port);

/* Whether the box has been told the slot. */
bool names_is_told(unsigned slot);
void names_mark_told(unsigned slot);
