/* SPDX-License-Identifier: MIT */
#include "supervisor/egress/names.h"

#include <string.h>

struct name {
    uint16_t slot;
    enum name_state state;
    char text[];
};

static struct table by_text;
static VEC(struct name *) by_slot;

unsigned names_end(void)
{
    return ADDRESS_SLOT_FIRST_NAME + (unsigned)by_slot.count;
}

unsigned names_slot(const char *text)
{
    struct name *name = table_get_string(&by_text, text);

    if (name)
        return name->slot;
    if (names_end() == ADDRESS_SLOTS)
        return 0;
    size_t size = strlen(text) + 1;
    name = xcalloc(1, sizeof(*name) + size);
    name->slot = (uint16_t)names_end();
    memcpy(name->text, text, size);
    table_put_string(&by_text, text, name);
    vec_push(&by_slot, name);
    return name->slot;
}

static struct name *find(unsigned slot)
{
    bool given = slot >= ADDRESS_SLOT_FIRST_NAME && slot < names_end();

    return given ? by_slot.items[slot - ADDRESS_SLOT_FIRST_NAME] : NULL;
}

const char *names_at(unsigned slot)
{
    const struct name *name = find(slot);

    return name ? name->text : NULL;
}

struct destination names_destination(struct address address, uint16_t port)
{
    return (struct destination){names_at((unsigned)address_slot(address)), address, port};
}

enum name_state *names_state(unsigned slot)
{
    return &find(slot)->state;
}
