/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "proto/record.h"

struct sample {
    char *path;
    char *note;
    unsigned kind;
    bool flag;
    struct text bytes;
};

static const struct record_type sample_record = {
    7,
    {FIELD_PATH(struct sample, path), FIELD_TEXT_OR_NULL(struct sample, note, 5),
     FIELD_NUMBER(struct sample, kind, 3), FIELD_NUMBER(struct sample, flag, 1),
     FIELD_BYTES(struct sample, bytes, 4)},
};

static bool survives(const char *path, const char *note, unsigned kind)
{
    autotext struct text encoded = {0};
    struct sample decoded;

    record_add(&encoded, &sample_record,
               &(struct sample){(char *)path, (char *)note, kind, false, {0}});
    struct reader in = reader_over(encoded.data, encoded.length);
    return record_take(&in, &sample_record, &decoded) && record_all_taken(&in);
}

Test(record, comes_back_as_it_was_sent)
{
    autotext struct text encoded = {0};
    struct sample decoded;

    record_add(&encoded, &sample_record,
               &(struct sample){(char[]){"/a/\xe9\n"}, NULL, 3, true, {(char[]){"a\0b"}, 3, 0}});
    struct reader in = reader_over(encoded.data, encoded.length);
    cr_assert(record_take(&in, &sample_record, &decoded));
    cr_assert(record_all_taken(&in));
    cr_assert_str_eq(decoded.path, "/a/\xe9\n");
    cr_assert(!decoded.note && decoded.kind == 3 && decoded.flag);
    cr_assert(decoded.bytes.length == 3 && memcmp(decoded.bytes.data, "a\0b", 3) == 0);
}

Test(record, refuses_a_value_past_its_limit)
{
    cr_assert(survives("/", "12345", 3));
    cr_assert_not(survives("/", "123456", 3));
    cr_assert_not(survives("/", "12345", 4));
}

Test(record, refuses_a_path_that_is_not_plain)
{
    static const char *const paths[] = {NULL,      "",      "a",    "/a/", "//a",
                                        "/a/../b", "/a/..", "/./a", "/."};

    cr_assert(survives("/a/..b/.c", NULL, 0));
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        cr_assert_not(survives(paths[i], NULL, 0), "path %zu", i);
}

Test(record, leaves_another_type_and_refuses_a_cut_record)
{
    autotext struct text encoded = {0};
    struct sample decoded;

    record_add(&encoded, &sample_record, &(struct sample){.path = (char[]){"/a"}});
    struct reader in = reader_over(encoded.data, encoded.length);
    cr_assert_not(record_take(&in, &(struct record_type){.tag = 8}, &decoded));
    cr_assert(!in.failed && !record_all_taken(&in));
    cr_assert_eq(record_size(encoded.data, encoded.length), encoded.length);
    for (size_t length = 1; length < encoded.length; length++) {
        in = reader_over(encoded.data, length);
        cr_assert(!record_take(&in, &sample_record, &decoded) && in.failed);
        cr_assert_eq(record_size(encoded.data, length), 0);
    }
}
