/* SPDX-License-Identifier: MIT */
#include "base/reader.h"

struct reader reader_over(const void *bytes, size_t length)
{
    return (struct reader){.at = bytes, .left = length};
}

const uint8_t *reader_take(struct reader *reader, size_t length)
{
    const uint8_t *bytes = reader->at;

    if (reader->failed || length > reader->left) {
        *reader = (struct reader){.failed = true};
        return NULL;
    }
    if (length > 0)
        reader->at += length;
    reader->left -= length;
    return bytes;
}

uint32_t reader_number(struct reader *reader, size_t width)
{
    const uint8_t *bytes = reader_take(reader, width);
    uint32_t number = 0;

    for (size_t i = 0; bytes && i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

struct reader reader_block(struct reader *reader, size_t width)
{
    size_t length = reader_number(reader, width);
    const uint8_t *bytes = reader_take(reader, length);

    return reader->failed ? *reader : reader_over(bytes, length);
}
