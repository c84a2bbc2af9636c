#include "supervisor/review_base.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/report.h"
#include "supervisor/review_git.h"

#define BASE "base"
#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
    MAX_DIGESTED_BYTES = 1 << 20,
    MAX_BASE_BYTES = 1 << 30,
};

static uint64_t mix(uint64_t digest, const void *bytes, size_t length)
{
    for (const unsigned char *at = bytes; length-- > 0; at++)
        digest = (digest ^ *at) * FNV_PRIME;
    return digest;
}

/* The change time is left out: removing one name of a file changes it for the others. */
uint64_t review_digest_stamp(const struct stat *info)
{
    uint64_t stamp[] = {info->st_ino, (uint64_t)info->st_size, (uint64_t)info->st_mtim.tv_sec,
                        (uint64_t)info->st_mtim.tv_nsec};

    return info->st_mode && !S_ISDIR(info->st_mode) ? mix(FNV_START, stamp, sizeof(stamp)) : 0;
}

uint64_t review_digest_contents(int folder, const char *name, const struct stat *info)
{
    autotext struct text contents = {0};
    char target[PATH_MAX];
    ssize_t length = S_ISLNK(info->st_mode) ? readlinkat(folder, name, target, PATH_MAX) : 0;

    if (length > 0)
        return mix(FNV_START, target, (size_t)length);
    if (S_ISREG(info->st_mode) && info->st_size <= MAX_DIGESTED_BYTES &&
        file_read_exact(folder, name, MAX_DIGESTED_BYTES, &contents))
        return mix(FNV_START, contents.data, contents.length);
    return review_digest_stamp(info);
}

uint64_t review_digest_string(const char *string)
{
    return mix(FNV_START, string, strlen(string));
}

static void mix_entry(const struct git_index_entry *entry, void *context)
{
    uint64_t *digest = context;

    *digest = mix(*digest, entry->name, strlen(entry->name) + 1);
    *digest = mix(*digest, &entry->mode, sizeof(entry->mode));
    *digest = mix(*digest, entry->id, sizeof(entry->id));
    *digest = mix(*digest, &entry->skipped, sizeof(entry->skipped));
}

uint64_t review_digest_index(int fd)
{
    uint64_t digest = FNV_START;

    return review_git_read_index(fd, mix_entry, &digest) ? digest : 0;
}

void review_base_add(struct text *text, const char *path, struct base base)
{
    text_printf(text, "%c %o %" PRIx64 " %s%c", base.state, base.mode, base.digest, path, 0);
}

void review_base_save(const struct review *review, struct text *text)
{
    text_printf(text, "end%c", 0);
    if (!file_replace(review->folder, BASE, text, 0600))
        die_errno("cannot write in %s", review->path);
}

static bool parse(const char *line, struct table *bases)
{
    struct base base = {.state = *line};
    char *rest;

    if (base.state != BASE_SAME && base.state != BASE_KNOWN && base.state != BASE_CONTESTED)
        return false;
    base.mode = (mode_t)strtoul(line + 1, &rest, 8);
    base.digest = strtoull(rest, &rest, 16);
    if (!string_after(rest, " /") || table_get_string(bases, rest + 1))
        return false;
    table_put_string(bases, rest + 1, memcpy(xcalloc(1, sizeof(base)), &base, sizeof(base)));
    return true;
}

bool review_base_load(const struct review *review, struct table *bases)
{
    autotext struct text text = {0};
    size_t at = 0;

    if (!file_read_exact(review->folder, BASE, MAX_BASE_BYTES, &text)) {
        if (errno != ENOENT)
            die_errno("cannot read %s/" BASE, review->path);
        return false;
    }
    while (at < text.length && parse(text.data + at, bases))
        at += strlen(text.data + at) + 1;
    if (at >= text.length || !string_equal(text.data + at, "end"))
        die("%s/" BASE " is damaged\n"
            "  fix: delete it; the host's changes are then told by their times alone",
            review->path);
    return true;
}

bool review_base_exists(const struct review *review)
{
    return faccessat(review->folder, BASE, F_OK, AT_EACCESS) == 0;
}
