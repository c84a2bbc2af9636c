/* SPDX-License-Identifier: MIT */
/* A reftable. Whatever record is read from it comes back the same from a table that is written. */
#include <stdlib.h>
#include <string.h>

#include "formats/git/reftable.h"
#include "tests/fuzz/fuzz.h"

static void free_records(reftable_records *records)
{
    vec_each (record, records) {
        text_free(&record->key);
        text_free(&record->value);
    }
    free(records->items);
}

static bool is_same(const struct text *a, const struct text *b)
{
    return a->length == b->length && memcmp(a->data, b->data, a->length) == 0;
}

static void write_and_read(struct reftable_header header, struct reftable_record *record)
{
    autotext struct text table = {0};
    reftable_records again = {0};
    size_t budget = SIZE_MAX;

    require(reftable_write(&table, header, &(reftable_records){record, 1}));
    require(reftable_parse(&table, &header, &again, &budget) && again.count == 1);
    require(is_same(&again.items->key, &record->key));
    require(is_same(&again.items->value, &record->value));
    free_records(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autotext struct text table = {0};
    struct reftable_header header;
    reftable_records records = {0};
    size_t budget = 1 << 20;

    text_add_bytes(&table, data, size);
    reftable_parse(&table, &header, &records, &budget);
    vec_each (record, &records) {
        if (record->is_log)
            reftable_log_index(record);
        else
            free(reftable_ref_text(record, header.id_size));
        write_and_read(header, record);
    }
    free_records(&records);
    return 0;
}
