/* SPDX-License-Identifier: MIT */
#include "formats/base_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void base_list_add(struct text *text, const char *path, struct base base)
{
    text_printf(text, "%c %o %" PRIx64 " %s%c", base.state, base.mode, base.digest, path, 0);
}

void base_list_end(struct text *text)
{
    text_printf(text, "end%c", 0);
}

/* A later line for the same path replaces an earlier one. */
static bool parse(const char *line, struct table *bases)
{
    struct base base = {.state = *line};
    char *rest;

    if (base.state != BASE_SAME && base.state != BASE_KNOWN && base.state != BASE_CONTESTED &&
        base.state != BASE_LISTED)
        return false;
    base.mode = (mode_t)strtoul(line + 1, &rest, 8);
    base.digest = strtoull(rest, &rest, 16);
    if (!string_after(rest, " /"))
        return false;
    struct base *slot = table_get_string(bases, rest + 1) ?: xcalloc(1, sizeof(base));
    *slot = base;
    table_put_string(bases, rest + 1, slot);
    return true;
}

bool base_list_parse(const struct text *text, struct table *bases)
{
    size_t at = 0;

    while (at < text->length && parse(text->data + at, bases))
        at += strlen(text->data + at) + 1;
    return at < text->length && string_equal(text->data + at, "end");
}

char *base_list_key(const char *git, const char *kind, const char *name)
{
    return xasprintf("%s//%s/%s", git, kind, name);
}
