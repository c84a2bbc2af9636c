/* SPDX-License-Identifier: MIT */
/* The table, port sets and the byte reader, each against a plain model. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/ports.h"
#include "base/reader.h"
#include "base/table.h"
#include "tests/unit/seeded.h"

static size_t released;

static void count_release(void *value)
{
    released += value != NULL;
}

Test(table, agrees_with_an_array)
{
    static char values[16];
    static void *model[3000];
    struct table table = {0};
    size_t count = 0;

    for (int round = 0; round < 10000; round++) {
        unsigned key = seeded_below(ARRAY_LEN(model));

        cr_assert_eq(table_get(&table, &key, sizeof(key)), model[key]);
        count += !model[key];
        model[key] = &PICK(values);
        table_put(&table, &key, sizeof(key), model[key]);
    }
    cr_assert_eq(table.count, count);
    table_free(&table, count_release);
    cr_assert(released == count && table.count == 0);
}

Test(table, copies_keys_and_tells_lengths_apart)
{
    struct table table = {0};
    char key[] = "name";

    table_put_string(&table, key, &table);
    key[0] = 'g';
    cr_assert_eq(table_get_string(&table, "name"), &table);
    cr_assert(!table_get_string(&table, "game") && !table_get_string(&table, "nam"));
    table_free(&table, NULL);
}

Test(ports, agree_with_a_bitmap_at_both_ends_of_the_range)
{
    bool model[40];

    for (int round = 0; round < 200; round++) {
        unsigned base = round % 2 ? 0 : UINT16_MAX + 1 - ARRAY_LEN(model);
        ports set = {0};

        memset(model, 0, sizeof(model));
        for (int change = 0; change < 12; change++) {
            unsigned first = seeded_below(ARRAY_LEN(model));
            unsigned last = first + seeded_below(ARRAY_LEN(model) - first) % 9;
            bool adding = seeded_below(3);

            (adding ? ports_add : ports_remove)(
                &set, (struct port_range){(uint16_t)(base + first), (uint16_t)(base + last)});
            memset(model + first, adding, last - first + 1);
        }
        for (unsigned i = 0; i < ARRAY_LEN(model); i++)
            cr_assert_eq(ports_contain(&set, (uint16_t)(base + i)), model[i]);
        for (size_t i = 1; i < set.count; i++)
            cr_assert_gt(set.items[i].first, set.items[i - 1].last + 1);
        ports_free(&set);
    }
}

Test(reader, reads_numbers_and_blocks)
{
    struct reader reader = reader_over("\x01\x02\x03\0\x02hi\xff\xff\xff\xfe", 11);

    cr_assert_eq(reader_number(&reader, 3), 0x010203);
    struct reader block = reader_block(&reader, 2);
    cr_assert(block.left == 2 && memcmp(block.at, "hi", 2) == 0);
    cr_assert_null(reader_take(&block, 3));
    cr_assert_eq(reader_number(&reader, 4), 0xfffffffe);
    cr_assert(!reader.failed && reader.left == 0);
}

Test(reader, failure_sticks)
{
    struct reader reader = reader_over("\x05xyz", 4);

    cr_assert(reader_block(&reader, 1).failed);
    cr_assert(reader_number(&reader, 1) == 0 && !reader_take(&reader, 0) && reader.failed);
    reader = reader_over("x", 1);
    cr_assert_null(reader_take(&reader, SIZE_MAX));
}

Test(vec, keeps_its_items_as_it_grows)
{
    VEC(int) numbers = {0};
    int next = 0;

    for (int i = 0; i < 1000; i++)
        vec_push(&numbers, i);
    vec_each (number, &numbers)
        cr_assert_eq(*number, next++);
    cr_assert_eq(next, 1000);
    free(numbers.items);
}
