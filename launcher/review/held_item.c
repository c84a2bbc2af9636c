#include "review/held_item.h"

#include "base/path.h"

bool held_item_is_selected(const strings *paths, const char *path)
{
    vec_each (wanted, paths)
        if (path_within(path, *wanted))
            return true;
    return paths->count == 0;
}
