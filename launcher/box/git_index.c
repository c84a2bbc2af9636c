#include "box/git_index.h"

#include <limits.h>
#include <string.h>

#include "base/reader.h"

enum {
    SIGNATURE = 0x44495243,       /* "DIRC" */
    SPLIT_EXTENSION = 0x6c696e6b, /* "link" */
    FLAG_NAME_LENGTH = 0xfff,
    FLAG_EXTENDED = 0x4000,
    FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

/* Seven bits a byte, and each byte after the first adds one, so that no number has two forms. */
static size_t read_offset(struct reader *reader)
{
    uint32_t byte = reader_number(reader, 1);
    size_t value = byte & 0x7f;

    while ((byte & 0x80) && value < PATH_MAX) {
        byte = reader_number(reader, 1);
        value = ((value + 1) << 7) | (byte & 0x7f);
    }
    return value;
}

/* Version 4 gives how much to drop from the previous name, and what to add. */
static bool read_name(struct reader *reader, uint32_t version, char *name)
{
    size_t previous = strlen(name);
    size_t dropped = version == 4 ? read_offset(reader) : previous;

    if (reader->failed || dropped > previous)
        return false;
    size_t kept = previous - dropped;
    size_t added = strnlen((const char *)reader->at, reader->left);
    const uint8_t *rest = reader_take(reader, added + 1);
    if (!rest || kept + added >= PATH_MAX)
        return false;
    memcpy(name + kept, rest, added + 1);
    return true;
}

static bool is_split(struct reader *extensions, size_t id_size)
{
    while (!extensions->failed && extensions->left > id_size) {
        if (reader_number(extensions, 4) == SPLIT_EXTENSION)
            return true;
        reader_take(extensions, reader_number(extensions, 4));
    }
    return false;
}

enum git_index_form git_index_parse(const void *bytes, size_t length, size_t id_size,
                                    git_index_visitor *visit, void *context)
{
    struct reader reader = reader_over(bytes, length);
    uint32_t signature = reader_number(&reader, 4);
    uint32_t version = reader_number(&reader, 4);
    char name[PATH_MAX] = "";

    if (signature != SIGNATURE || version < 2 || version > 4 || id_size > GIT_INDEX_MAX_ID)
        return GIT_INDEX_MALFORMED;
    for (uint32_t count = reader_number(&reader, 4); count > 0; count--) {
        struct git_index_entry entry = {.name = name};
        size_t left = reader.left;

        reader_take(&reader, 8); /* ctime */
        entry.modified = reader_number(&reader, 4);
        reader_take(&reader, 12); /* nanoseconds, device and inode */
        entry.mode = reader_number(&reader, 4);
        reader_take(&reader, 8); /* owner and group */
        entry.size = reader_number(&reader, 4);
        const uint8_t *id = reader_take(&reader, id_size);
        uint32_t flags = reader_number(&reader, 2);
        if (flags & FLAG_EXTENDED)
            entry.skipped = reader_number(&reader, 2) & FLAG_SKIP_WORKTREE;
        /* git goes by the stated length, and would find other entries than these. */
        if (!id || !read_name(&reader, version, name) || strlen(name) != (flags & FLAG_NAME_LENGTH))
            return GIT_INDEX_MALFORMED;
        if (version < 4)
            reader_take(&reader, (8 - (left - reader.left) % 8) % 8);
        memcpy(entry.id, id, id_size);
        visit(&entry, context);
    }
    if (reader.failed)
        return GIT_INDEX_MALFORMED;
    return is_split(&reader, id_size) ? GIT_INDEX_SPLIT : GIT_INDEX_WHOLE;
}
