#include "review/held_config.h"

void held_config_find(const char *workspace, held_items *items)
{
    (void)workspace;
    (void)items;
}

void held_config_print(const strings *paths)
{
    (void)paths;
}

void held_config_apply(const strings *paths, bool force)
{
    (void)paths;
    (void)force;
}

void held_config_discard(const strings *paths)
{
    (void)paths;
}
