/* SPDX-License-Identifier: MIT */
#include "formats/git/git_index.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

enum {
    SIGNATURE = 0x44495243,         /* "DIRC" */
    SPLIT_EXTENSION = 0x6c696e6b,   /* "link" */
    END_EXTENSION = 0x454f4945,     /* "EOIE" */
    OFFSETS_EXTENSION = 0x49454f54, /* "IEOT" */
    END_EXTENSION_BYTES = 32,
    FLAG_NAME_LENGTH = 0xfff,
    FLAGS_OF_ENTRY = 0xb000,
    FLAG_EXTENDED = 0x4000,
    FLAG_SKIP_WORKTREE = 0x4000, /* among the extended ones */
};

struct cursor {
    struct reader reader;
    const uint8_t *start;
    size_t id_size;
    uint32_t version;
    uint32_t left; /* entries */
    struct git_index_entry entry;
    char name[PATH_MAX];
    size_t length; /* of the name */
    size_t kept;   /* how much of it came from the previous one */
};

/* A position in one of git's run-length (EWAH) bitmaps. */
struct bitmap {
    struct reader words;
    uint64_t run; /* words of equal bits that remain */
    bool run_bit;
    uint32_t literals; /* words that follow the run */
    uint64_t word;
    unsigned bits; /* that remain in `word` */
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
static bool read_name(struct cursor *cursor)
{
    struct reader *reader = &cursor->reader;
    size_t dropped = cursor->version == 4 ? read_offset(reader) : cursor->length;

    if (reader->failed || dropped > cursor->length)
        return false;
    cursor->kept = cursor->length - dropped;
    size_t added = strnlen((const char *)reader->at, reader->left);
    const uint8_t *rest = reader_take(reader, added + 1);
    if (!rest || cursor->kept + added >= PATH_MAX)
        return false;
    memcpy(cursor->name + cursor->kept, rest, added + 1);
    cursor->length = cursor->kept + added;
    return true;
}

static void start(struct cursor *cursor, struct reader index, size_t id_size)
{
    *cursor = (struct cursor){.reader = index, .start = index.at, .id_size = id_size};
    uint32_t signature = reader_number(&cursor->reader, 4);
    cursor->version = reader_number(&cursor->reader, 4);
    cursor->left = reader_number(&cursor->reader, 4);
    cursor->reader.failed |= signature != SIGNATURE || cursor->version < 2 || cursor->version > 4 ||
                             id_size > GIT_INDEX_MAX_ID;
}

/* Moves to the next entry. False after the last, or with `reader.failed` at a malformed one. */
static bool next_entry(struct cursor *cursor)
{
    struct reader *reader = &cursor->reader;
    struct git_index_entry *entry = &cursor->entry;
    size_t left = reader->left;

    if (reader->failed || cursor->left == 0)
        return false;
    cursor->left--;
    entry->name = cursor->name;
    reader_take(reader, 8); /* ctime */
    entry->modified = reader_number(reader, 4);
    entry->nanoseconds = reader_number(reader, 4);
    reader_take(reader, 8); /* device and inode */
    entry->mode = reader_number(reader, 4);
    reader_take(reader, 8); /* owner and group */
    entry->size = reader_number(reader, 4);
    const uint8_t *id = reader_take(reader, cursor->id_size);
    uint32_t flags = reader_number(reader, 2);
    uint32_t extended = flags & FLAG_EXTENDED ? reader_number(reader, 2) : 0;
    entry->flags = (flags & FLAGS_OF_ENTRY) | extended << 16;
    entry->skipped = extended & FLAG_SKIP_WORKTREE;
    /* git goes by the stated length, and would find other entries than these. */
    if (!id || !entry->mode || !read_name(cursor) || cursor->length != (flags & FLAG_NAME_LENGTH)) {
        reader->failed = true;
        return false;
    }
    if (cursor->version < 4)
        reader_take(reader, (8 - (left - reader->left) % 8) % 8);
    memcpy(entry->id, id, cursor->id_size);
    return !reader->failed;
}

/* Skips the remaining entries, and finds an extension; `at` is NULL if none. As in git, the last
 * wins. */
static struct reader find_extension(struct cursor *cursor, uint32_t wanted)
{
    struct reader found = {0};

    while (next_entry(cursor))
        continue;
    for (struct reader rest = cursor->reader; !rest.failed && rest.left >= cursor->id_size + 8;) {
        uint32_t signature = reader_number(&rest, 4);
        struct reader contents = reader_block(&rest, 4);

        cursor->reader.failed |= rest.failed;
        if (signature == wanted)
            found = contents;
    }
    return found;
}

/*
 * To read with several threads, git takes the offsets of the extensions and of blocks of entries
 * from the index itself. They must lead to what a sequential reader finds. `end` has read all
 * entries.
 */
static bool has_true_offsets(struct reader index, struct cursor *end)
{
    struct reader tail = index;
    struct cursor cursor;

    reader_take(&tail, index.left - end->id_size - END_EXTENSION_BYTES);
    if (reader_number(&tail, 4) != END_EXTENSION)
        return true;
    reader_take(&tail, 4);
    if (reader_number(&tail, 4) != (size_t)(end->reader.at - end->start))
        return false;
    struct reader blocks = find_extension(end, OFFSETS_EXTENSION);
    if (!blocks.at)
        return true;
    start(&cursor, index, end->id_size);
    for (reader_take(&blocks, 4); blocks.left >= 8;) {
        if (reader_number(&blocks, 4) != (size_t)(cursor.reader.at - cursor.start))
            return false;
        for (uint32_t i = 0, count = reader_number(&blocks, 4); i < count; i++)
            if (!next_entry(&cursor) || (i == 0 && cursor.kept > 0))
                return false;
    }
    return cursor.left == 0;
}

enum git_index_form git_index_parse(const void *bytes, size_t length, size_t id_size,
                                    git_index_visitor *visit, void *context)
{
    struct cursor cursor;

    start(&cursor, reader_over(bytes, length), id_size);
    while (next_entry(&cursor))
        visit(&cursor.entry, context);
    struct reader link = find_extension(&cursor, SPLIT_EXTENSION);
    if (cursor.reader.failed || !has_true_offsets(reader_over(bytes, length), &cursor))
        return GIT_INDEX_MALFORMED;
    return link.at ? GIT_INDEX_SPLIT : GIT_INDEX_WHOLE;
}

char *git_index_shared_name(struct reader index, size_t id_size)
{
    struct cursor cursor;
    struct text name = {0};

    start(&cursor, index, id_size);
    struct reader link = find_extension(&cursor, SPLIT_EXTENSION);
    if (link.left < id_size)
        return NULL;
    text_add(&name, "sharedindex.");
    for (size_t i = 0; i < id_size; i++)
        text_printf(&name, "%02x", reader_number(&link, 1));
    return text_take(&name);
}

static struct bitmap read_bitmap(struct reader *link)
{
    reader_take(link, 4); /* the number of bits, which git ignores too */
    size_t length = (size_t)reader_number(link, 4) * 8;
    const uint8_t *words = reader_take(link, length);
    reader_take(link, 4);
    return (struct bitmap){.words = reader_over(words, words ? length : 0)};
}

static uint64_t read_word(struct reader *words)
{
    uint64_t high = reader_number(words, 4);

    return high << 32 | reader_number(words, 4);
}

/* Past the end, every bit is clear. */
static bool next_bit(struct bitmap *bitmap)
{
    while (!bitmap->bits && !bitmap->run && !bitmap->literals) {
        uint64_t marker = read_word(&bitmap->words);

        if (bitmap->words.failed)
            return false;
        bitmap->run_bit = marker & 1;
        bitmap->run = (marker >> 1) & UINT32_MAX;
        bitmap->literals = (uint32_t)(marker >> 33);
    }
    if (!bitmap->bits && bitmap->run) {
        bitmap->run--;
        bitmap->word = bitmap->run_bit ? UINT64_MAX : 0;
    } else if (!bitmap->bits) {
        bitmap->literals--;
        bitmap->word = read_word(&bitmap->words);
    }
    bitmap->bits = (bitmap->bits + 63) % 64;
    return (bitmap->word >> (63 - bitmap->bits)) & 1;
}

bool git_index_parse_split(struct reader index, struct reader shared, size_t id_size,
                           git_index_visitor *visit, void *context)
{
    struct cursor own;
    struct cursor base;

    start(&own, index, id_size);
    struct reader link = find_extension(&own, SPLIT_EXTENSION);
    if (!reader_take(&link, id_size))
        return false;
    struct bitmap deleted = read_bitmap(&link);
    struct bitmap replaced = read_bitmap(&link);
    start(&own, index, id_size);
    start(&base, shared, id_size);
    while (next_entry(&base)) {
        struct git_index_entry entry = base.entry;

        /* The index starts with the replacements, which take the names of what they replace. */
        if (next_bit(&replaced)) {
            if (!next_entry(&own))
                return false;
            entry = own.entry;
            entry.name = base.name;
        }
        if (!next_bit(&deleted))
            visit(&entry, context);
    }
    while (next_entry(&own))
        visit(&own.entry, context);
    return !own.reader.failed && !base.reader.failed && has_true_offsets(shared, &base);
}
