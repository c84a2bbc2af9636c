/* SPDX-License-Identifier: MIT */
#include "scanner/review/place.h"

#include <fcntl.h>

#include "base/path.h"

enum box_side place_box_side(enum box_side above, enum upper_entry upper, mode_t base,
                             bool in_the_way)
{
    if (in_the_way)
        return BOX_DISPLACES;
    if (upper == UPPER_NO_FOLDER)
        return BOX_HIDES;
    /* The box cannot have emptied a folder that the host made later. */
    if (!S_ISDIR(base))
        return BOX_ADDS;
    return upper == UPPER_OPAQUE || above != BOX_ADDS ? BOX_HIDES : BOX_ADDS;
}

enum first_names place_first_names(enum first_names above, const struct base *first,
                                   bool may_have_lost)
{
    /* A name that was absent, or was no folder, held no names. */
    if (!first && above == NAMES_LISTED)
        return NAMES_LISTED;
    if (first && first->mode && !S_ISDIR(first->mode))
        return NAMES_LISTED;
    if (first && first->state == BASE_LISTED)
        return NAMES_LISTED;
    return may_have_lost ? NAMES_UNKNOWN : NAMES_ALL_REMAIN;
}

bool place_is_in_passing(mode_t base, mode_t host, mode_t box)
{
    /* The old entry is gone, and a folder is being made or replaced. */
    if (!host)
        return S_ISDIR(box) || S_ISDIR(base);
    /* The new folder is there, but may not have its final mode. */
    return S_ISDIR(host) && S_ISDIR(box) && !S_ISDIR(base);
}

bool place_has_head(int folder)
{
    struct stat info;

    return fstatat(folder, "HEAD", &info, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode));
}

bool place_may_be_git(const char *path, size_t outer_git_length)
{
    const char *name = outer_git_length ? path + outer_git_length + 1 : "";

    return string_equal(path_name(path), ".git") || string_after(name, "modules/") ||
           string_after(name, "worktrees/");
}
