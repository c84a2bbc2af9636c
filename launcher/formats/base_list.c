#include "formats/base_list.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/report.h"

enum {
    MAX_BASE_BYTES = 1 << 30,
};

void review_base_add(struct text *text, const char *path, struct base base)
{
    text_printf(text, "%c %o %" PRIx64 " %s%c", base.state, base.mode, base.digest, path, 0);
}

void review_base_end(struct text *text)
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

bool review_base_parse(const struct text *text, struct table *bases)
{
    size_t at = 0;

    while (at < text->length && parse(text->data + at, bases))
        at += strlen(text->data + at) + 1;
    return at < text->length && string_equal(text->data + at, "end");
}

bool review_base_load(const struct review *review, const char *name, struct table *bases)
{
    autotext struct text text = {0};

    if (!file_read_exact(review->folder, name, MAX_BASE_BYTES, &text)) {
        if (errno != ENOENT)
            die_errno("cannot read %s/%s", review->path, name);
        return false;
    }
    if (!review_base_parse(&text, bases))
        die_with_fix(error_of("%s/%s is damaged", review->path, name),
                     "delete it; the host's changes are then told by their times alone");
    return true;
}

/* Some file systems keep only whole seconds. */
bool review_base_is_recent(const struct review *review, struct timespec time)
{
    struct timespec start = review->started;

    return time.tv_sec != start.tv_sec ? time.tv_sec > start.tv_sec
                                       : time.tv_nsec == 0 || time.tv_nsec > start.tv_nsec;
}
