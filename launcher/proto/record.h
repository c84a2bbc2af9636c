/* SPDX-License-Identifier: MIT */
/*
 * Typed records, in which the scanner gets its jobs and returns its findings. A table of fields
 * describes a struct. Decoding checks every field against its type and limit, so the code that
 * receives a record never sees a value out of range.
 *
 * A record is a tag of one byte, a big-endian length of four, and the fields.
 */
#pragma once

#include "base/reader.h"
#include "base/text.h"

enum {
    RECORD_HEADER_SIZE = 5,
};

enum field_kind {
    FIELD_END,
    FIELD_KIND_NUMBER, /* an unsigned integer, enum or bool that is at most `limit` */
    FIELD_KIND_TEXT,   /* a char * of at most `limit` bytes, which may be any but NUL */
    FIELD_KIND_PATH,   /* the same, and absolute, with no empty, "." or ".." component */
    FIELD_KIND_BYTES,  /* a struct text of at most `limit` bytes */
};

struct field {
    enum field_kind kind;
    size_t offset;
    size_t size;
    uint64_t limit;
    bool optional; /* a text or a path may be NULL */
};

#define FIELD(kind, type, member, limit, optional) \
    { \
        FIELD_KIND_##kind, offsetof(type, member), sizeof(((type *)NULL)->member), limit, optional \
    }
#define FIELD_NUMBER(type, member, most) FIELD(NUMBER, type, member, most, false)
#define FIELD_TEXT(type, member, most) FIELD(TEXT, type, member, most, false)
#define FIELD_TEXT_OR_NULL(type, member, most) FIELD(TEXT, type, member, most, true)
#define FIELD_PATH(type, member) FIELD(PATH, type, member, UINT16_MAX, false)
#define FIELD_PATH_OR_NULL(type, member) FIELD(PATH, type, member, UINT16_MAX, true)
#define FIELD_BYTES(type, member, most) FIELD(BYTES, type, member, most, false)

struct record_type {
    uint8_t tag;
    struct field fields[16]; /* up to the first FIELD_END */
};

/* Appends the struct at `record`. */
void record_add(struct text *out, const struct record_type *type, const void *record);
/*
 * Decodes the next record into `record`, if it has this type. Strings and bytes point into the
 * reader's buffer. A record of this type that breaks its table makes the reader fail.
 */
bool record_take(struct reader *in, const struct record_type *type, void *record);
/* Whether every record was taken, and was well formed. */
bool record_all_taken(const struct reader *in);
/* The size of the first record in `bytes`, or 0 if it has not arrived whole. */
size_t record_size(const void *bytes, size_t length);
