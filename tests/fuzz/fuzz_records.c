/* SPDX-License-Identifier: MIT */
/*
 * A reply of the scanner. Each record that is accepted keeps its limits and encodes to its bytes.
 */
#include <string.h>

#include "proto/audit_proto.h"
#include "proto/scanner_proto.h"
#include "tests/fuzz/fuzz.h"

static void check_field(const struct field *field, const char *record)
{
    uint64_t number = 0;
    const char *string;

    if (field->kind == FIELD_KIND_NUMBER) {
        memcpy(&number, record + field->offset, field->size);
        require(number <= field->limit);
    } else if (field->kind != FIELD_KIND_BYTES) {
        memcpy((void *)&string, record + field->offset, sizeof(string));
        require(string ? strlen(string) <= field->limit : field->optional);
        if (string && field->kind == FIELD_KIND_PATH)
            require(*string == '/' && !strstr(string, "/../") && !string_ends_with(string, "/.."));
    }
}

static bool check_next(struct reader *in, const struct record_type *type)
{
    _Alignas(max_align_t) char record[256];
    autotext struct text again = {0};
    struct reader before = *in;

    if (!record_take(in, type, record))
        return false;
    for (const struct field *field = type->fields; field->kind != FIELD_END; field++)
        check_field(field, record);
    record_add(&again, type, record);
    require(again.length == before.left - in->left);
    require(again.length == record_size(before.at, before.left));
    require(memcmp(again.data, before.at, again.length) == 0);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct record_type *const types[] = {
        &scanner_end_record, &scanner_question_record, &git_location_record, &git_path_record,
        &git_user_record,    &finding_record,          &protection_record,
    };
    struct reader in = reader_over(data, size);

    for (bool taken = true; taken;) {
        taken = false;
        for (size_t i = 0; i < ARRAY_LEN(types); i++)
            taken |= check_next(&in, types[i]);
    }
    return 0;
}
