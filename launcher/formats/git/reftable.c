/* SPDX-License-Identifier: MIT */
/*
 * A table is a header, blocks of refs, blocks of deflated reflog entries, and a footer. The indexes
 * between them only speed up searches, so they are neither read nor written.
 */
#include "formats/git/reftable.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    MAGIC = 0x52454654,  /* "REFT" */
    SHA256 = 0x73323536, /* "s256" */
    FOOTER_EXTRA = 44,   /* after a copy of the header: five positions and a checksum */
    LOG_POSITION = 24,   /* among those */
    BLOCK_HEAD = 4,
    MAX_BLOCK = 0xffffff,
    MAX_KEY = 4096,
    LOG_SUFFIX = 9,
};

static uint64_t read_wide(struct reader *reader)
{
    uint64_t high = reader_number(reader, 4);

    return high << 32 | reader_number(reader, 4);
}

static uint64_t read_varint(struct reader *reader)
{
    uint32_t byte = reader_number(reader, 1);
    uint64_t value = byte & 0x7f;

    while (byte & 0x80) {
        byte = reader_number(reader, 1);
        value = ((value + 1) << 7) | (byte & 0x7f);
    }
    return value;
}

static void skip_value(struct reader *reader, const struct reftable_record *record, size_t id_size)
{
    if (record->is_log && record->type) {
        reader_take(reader, 2 * id_size);
        reader_take(reader, read_varint(reader)); /* name */
        reader_take(reader, read_varint(reader)); /* email */
        read_varint(reader);                      /* time */
        reader_take(reader, 2);                   /* zone */
        reader_take(reader, read_varint(reader)); /* message */
    } else {
        reader_take(reader,
                    record->type == REFTABLE_SYMREF ? read_varint(reader) : record->type * id_size);
    }
}

/* `body` is a block without its head. It ends in a list of offsets, and their count. */
static bool parse_block(struct reader body, bool is_log, size_t id_size, reftable_records *records,
                        size_t *budget)
{
    char key[MAX_KEY];
    size_t length = 0;
    size_t tail =
        body.left < 2 ? 2 : 2 + 3U * (body.at[body.left - 2] << 8 | body.at[body.left - 1]);

    if (tail > body.left)
        return false;
    for (body.left -= tail; body.left > 0;) {
        uint64_t kept = read_varint(&body);
        uint64_t packed = read_varint(&body);
        const uint8_t *suffix = reader_take(&body, packed >> 3);
        struct reftable_record record = {.is_log = is_log, .type = packed & 7};

        if (!suffix || kept > length || (length = kept + (packed >> 3)) > MAX_KEY)
            return false;
        memcpy(key + kept, suffix, packed >> 3);
        if (!is_log)
            read_varint(&body);
        const uint8_t *value = body.at;
        skip_value(&body, &record, id_size);
        if (body.failed || record.type > (is_log ? 1 : REFTABLE_SYMREF) ||
            strnlen(key, length) + (is_log ? LOG_SUFFIX : 0) != length ||
            __builtin_sub_overflow(*budget, length + (size_t)(body.at - value) + 256, budget))
            return false;
        text_add_bytes(&record.key, key, length);
        text_add_bytes(&record.value, value, (size_t)(body.at - value));
        vec_push(records, record);
    }
    return true;
}

/* Reads the blocks of one kind from `at` on. The first block's length counts the file's header. */
static bool parse_blocks(struct reader file, size_t at, size_t header_size, bool is_log,
                         size_t id_size, reftable_records *records, size_t *budget)
{
    reader_take(&file, at ?: header_size);
    for (size_t head = BLOCK_HEAD + (at ? 0 : header_size);
         file.left > 0 && *file.at == (is_log ? 'g' : 'r'); head = BLOCK_HEAD) {
        size_t length = reader_number(&file, 4) & MAX_BLOCK;

        if (length <= head || __builtin_sub_overflow(*budget, length, budget))
            return false;
        autofree uint8_t *inflated = is_log ? xcalloc(length, 1) : NULL;
        uLong size = length - head;
        uLong used = is_log ? file.left : size;
        if (is_log && uncompress2(inflated, &size, file.at, &used) != Z_OK)
            return false;
        const uint8_t *stored = reader_take(&file, used);
        if (!stored ||
            !parse_block(reader_over(inflated ?: stored, size), is_log, id_size, records, budget))
            return false;
        while (file.left > 0 && *file.at == 0)
            reader_take(&file, 1);
    }
    return !file.failed;
}

bool reftable_parse(const struct text *table, struct reftable_header *header,
                    reftable_records *records, size_t *budget)
{
    struct reader reader = reader_over(table->data, table->length);
    uint32_t magic = reader_number(&reader, 4);
    uint32_t version = reader_number(&reader, 4) >> 24;

    header->first = read_wide(&reader);
    header->last = read_wide(&reader);
    header->id_size = version == 2 && reader_number(&reader, 4) == SHA256 ? 32 : 20;
    size_t header_size = table->length - reader.left;
    if (magic != MAGIC || version < 1 || version > 2 || reader.left < header_size + FOOTER_EXTRA)
        return false;
    struct reader file = reader_over(table->data, reader.left - FOOTER_EXTRA);
    reader_take(&reader, reader.left - FOOTER_EXTRA + LOG_POSITION);
    uint64_t logs = read_wide(&reader);
    return parse_blocks(file, 0, header_size, false, header->id_size, records, budget) &&
           parse_blocks(file, logs, header_size, true, header->id_size, records, budget);
}

static void add_number(struct text *out, uint64_t number, unsigned width)
{
    while (width-- > 0)
        text_add_bytes(out, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void add_varint(struct text *out, uint64_t number, unsigned more)
{
    if (number >> 7)
        add_varint(out, (number >> 7) - 1, 0x80);
    add_number(out, (number & 0x7f) | more, 1);
}

/*
 * Its only restart point is its first record. `lead` is the size of the header before it, if any.
 */
static bool add_block(struct text *out, struct text *body, bool is_log, size_t lead)
{
    add_number(body, lead + BLOCK_HEAD, 3);
    add_number(body, 1, 2);
    size_t length = lead + BLOCK_HEAD + body->length;
    uLong size = compressBound(body->length);

    text_add(out, is_log ? "g" : "r");
    add_number(out, length, 3);
    text_reserve(out, size);
    if (!is_log)
        text_add_bytes(out, body->data, body->length);
    else if (compress((Bytef *)out->data + out->length, &size, (Bytef *)body->data, body->length))
        return false;
    else
        out->length += size;
    text_clear(body);
    return length <= MAX_BLOCK;
}

static int by_key(const void *first, const void *second)
{
    const struct reftable_record *a = first;
    const struct reftable_record *b = second;

    if (a->is_log != b->is_log)
        return a->is_log - b->is_log;
    return strcmp(a->key.data, b->key.data) ?: memcmp(a->key.data, b->key.data, a->key.length);
}

/* All refs share one block, and so do all reflog entries: neither then needs an index. */
bool reftable_write(struct text *out, struct reftable_header header, reftable_records *records)
{
    autotext struct text head = {0};
    autotext struct text body = {0};
    size_t logs = 0;

    add_number(&head, MAGIC, 4);
    add_number(&head, header.id_size == 32 ? 2 : 1, 1);
    add_number(&head, 0, 3); /* blocks are not aligned */
    add_number(&head, header.first, 8);
    add_number(&head, header.last, 8);
    add_number(&head, SHA256, header.id_size == 32 ? 4 : 0);
    text_add_bytes(out, head.data, head.length);
    qsort(records->items, records->count, sizeof(*records->items), by_key);
    vec_each (record, records) {
        size_t lead = out->length == head.length ? head.length : 0;

        add_varint(&body, 0, 0);
        add_varint(&body, record->key.length << 3 | record->type, 0);
        text_add_bytes(&body, record->key.data, record->key.length);
        add_number(&body, 0, !record->is_log);
        text_add_bytes(&body, record->value.data, record->value.length);
        if (record + 1 < records->items + records->count && record[1].is_log == record->is_log)
            continue;
        logs = record->is_log ? out->length - lead : 0;
        if (!add_block(out, &body, record->is_log, lead))
            return false;
    }
    for (size_t position = 0; position < 5; position++)
        add_number(&head, position * 8 == LOG_POSITION ? logs : 0, 8);
    add_number(&head, crc32(0, (Bytef *)head.data, (uInt)head.length), 4);
    text_add_bytes(out, head.data, head.length);
    return true;
}

char *reftable_ref_text(const struct reftable_record *record, size_t id_size)
{
    struct reader value = reader_over(record->value.data, record->value.length);
    struct text text = {0};

    if (record->type == REFTABLE_SYMREF) {
        read_varint(&value);
        return xasprintf("ref: %s", (const char *)value.at);
    }
    while (record->type && id_size-- > 0)
        text_printf(&text, "%02x", reader_number(&value, 1));
    return text.data;
}

uint64_t reftable_log_index(const struct reftable_record *record)
{
    struct reader index = reader_over(record->key.data + record->key.length - 8, 8);

    return ~read_wide(&index);
}
