/* SPDX-License-Identifier: MIT */
#include "formats/git/git_refs.h"

#include <string.h>

bool git_ref_is_name(const char *name, bool in_reftable)
{
    if (in_reftable && *name && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-")])
        return true;
    return string_after(name, "refs/") && strlen(name) < GIT_REF_MAX_NAME && !strstr(name, "/.") &&
           !strstr(name, "//") && !string_ends_with(name, "/") && !string_ends_with(name, ".lock");
}

char *git_ref_parse_loose(const char *file)
{
    autofree char *copy = xstrdup(file);

    return xstrdup(string_trim(copy));
}

char *git_ref_object_id(const char *value)
{
    size_t digits = strspn(value, "0123456789abcdef");

    return digits == 40 || digits == 64 ? xstrndup(value, digits) : NULL;
}

/*
 * A ref's line is "ID NAME". A comment starts with "#", and the target of the tag above with "^".
 */
static char *name_in(const char *line)
{
    char *space = strchr(line, ' ');

    return space && *line != '#' && *line != '^' ? space + 1 : NULL;
}

bool git_refs_parse_packed(const char *file,
                           bool (*visit)(const char *name, const char *id, void *context),
                           void *context)
{
    autofree char *lines = xstrdup(file);

    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        char *name = name_in(line);

        if (!name)
            continue;
        name[-1] = '\0';
        if (!visit(name, line, context))
            return false;
    }
    return true;
}

bool git_refs_drop_packed(const char *file, bool (*drops)(const char *name, const void *context),
                          const void *context, struct text *out)
{
    autofree char *lines = xstrdup(file);
    bool dropping = false;
    bool dropped = false;

    text_add(out, "");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *name = name_in(line);

        if (*line != '^')
            dropping = name && drops(name, context);
        if (*line && !dropping)
            text_printf(out, "%s\n", line);
        dropped |= dropping;
    }
    return dropped;
}
