/* SPDX-License-Identifier: MIT */
/* A literal hunk is a zlib stream in base 85. Stored blocks need no compressor. */
#include "review/binary_patch.h"

enum {
    BLOCK_BYTES = 65535,
    LINE_BYTES = 52,
    LETTERS = 26,
    ADLER_MODULUS = 65521,
    BASE = 85,
};

static struct text stored_stream(const struct text *contents)
{
    const unsigned char *bytes = (const unsigned char *)text_string(contents);
    struct text stream = {0};
    uint32_t low = 1;
    uint32_t high = 0;
    size_t at = 0;

    text_add(&stream, "\x78\x01");
    do {
        size_t size = contents->length - at < BLOCK_BYTES ? contents->length - at : BLOCK_BYTES;
        uint8_t header[] = {at + size == contents->length, (uint8_t)size, (uint8_t)(size >> 8),
                            (uint8_t)~size, (uint8_t)(~size >> 8)};

        text_add_bytes(&stream, header, sizeof(header));
        text_add_bytes(&stream, bytes + at, size);
        for (size_t end = at + size; at < end; at++) {
            low = (low + bytes[at]) % ADLER_MODULUS;
            high = (high + low) % ADLER_MODULUS;
        }
    } while (at < contents->length);
    uint8_t sum[] = {(uint8_t)(high >> 8), (uint8_t)high, (uint8_t)(low >> 8), (uint8_t)low};
    text_add_bytes(&stream, sum, sizeof(sum));
    return stream;
}

static void add_line(struct text *out, const unsigned char *bytes, size_t length)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    char size = (char)(length <= LETTERS ? 'A' + length - 1 : 'a' + length - LETTERS - 1);

    text_add_bytes(out, &size, 1);
    for (size_t at = 0; at < length; at += 4) {
        uint32_t word = 0;
        char group[5];

        for (size_t i = at; i < at + 4; i++)
            word = word << 8 | (i < length ? bytes[i] : 0);
        for (size_t i = sizeof(group); i-- > 0; word /= BASE)
            group[i] = digits[word % BASE];
        text_add_bytes(out, group, sizeof(group));
    }
    text_add(out, "\n");
}

void binary_patch_add(struct text *out, const struct text *contents)
{
    autotext struct text stream = stored_stream(contents);

    text_printf(out, "literal %zu\n", contents->length);
    for (size_t at = 0; at < stream.length; at += LINE_BYTES)
        add_line(out, (const unsigned char *)stream.data + at,
                 stream.length - at < LINE_BYTES ? stream.length - at : LINE_BYTES);
    text_add(out, "\n");
}
