/* SPDX-License-Identifier: MIT */
#include "proto/record.h"

#include <endian.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a number's low bytes must come first");

/* A string is sent with its NUL, so that it can be used in place. NULL is an empty block. */
static void add_block(struct text *out, const void *bytes, size_t length)
{
    uint32_t size = htobe32((uint32_t)length);

    text_add_bytes(out, &size, sizeof(size));
    text_add_bytes(out, bytes ? bytes : "", length);
}

void record_add(struct text *out, const struct record_type *type, const void *record)
{
    autotext struct text body = {0};

    for (const struct field *field = type->fields; field->kind != FIELD_END; field++) {
        const void *member = (const char *)record + field->offset;

        if (field->kind == FIELD_KIND_NUMBER) {
            text_add_bytes(&body, member, field->size);
        } else if (field->kind == FIELD_KIND_BYTES) {
            const struct text *bytes = member;
            add_block(&body, text_string(bytes), bytes->length + 1);
        } else {
            const char *string = *(const char *const *)member;
            add_block(&body, string, string ? strlen(string) + 1 : 0);
        }
    }
    text_add_bytes(out, &type->tag, 1);
    add_block(out, body.data, body.length);
}

static bool is_plain_path(const char *path)
{
    if (*path != '/' || strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../"))
        return false;
    return string_equal(path, "/") ||
           !(string_ends_with(path, "/") || string_ends_with(path, "/.") ||
             string_ends_with(path, "/.."));
}

static bool take_number(struct reader *body, const struct field *field, void *member)
{
    const uint8_t *bytes = reader_take(body, field->size);
    uint64_t number = 0;

    if (!bytes)
        return false;
    memcpy(&number, bytes, field->size);
    if (number > field->limit)
        return false;
    memcpy(member, bytes, field->size);
    return true;
}

static bool take_string(struct reader *body, const struct field *field, void *member)
{
    struct reader block = reader_block(body, 4);
    char *string = (char *)block.at;

    if (block.left == 0) {
        *(char **)member = NULL;
        return field->optional && !block.failed;
    }
    size_t length = block.left - 1;
    if (length > field->limit || string[length] != '\0')
        return false;
    if (field->kind == FIELD_KIND_BYTES) {
        *(struct text *)member = (struct text){.data = string, .length = length};
        return true;
    }
    *(char **)member = string;
    return strlen(string) == length && (field->kind == FIELD_KIND_TEXT || is_plain_path(string));
}

bool record_take(struct reader *in, const struct record_type *type, void *record)
{
    if (in->left == 0 || *in->at != type->tag)
        return false;
    reader_take(in, 1);
    struct reader body = reader_block(in, 4);
    bool valid = true;

    for (const struct field *field = type->fields; valid && field->kind != FIELD_END; field++) {
        void *member = (char *)record + field->offset;

        valid = field->kind == FIELD_KIND_NUMBER ? take_number(&body, field, member)
                                                 : take_string(&body, field, member);
    }
    if (!valid || !record_all_taken(&body))
        *in = (struct reader){.failed = true};
    return !in->failed;
}

bool record_all_taken(const struct reader *in)
{
    return !in->failed && in->left == 0;
}

size_t record_size(const void *bytes, size_t length)
{
    struct reader in = reader_over(bytes, length);

    reader_take(&in, 1);
    reader_block(&in, 4);
    return in.failed ? 0 : length - in.left;
}
