/* SPDX-License-Identifier: MIT */
/*
 * A change from the scanner: its part, the length of its git folder, its mode and its path. One
 * that is to be applied lies in the layer and outside what is protected.
 */
#include <string.h>

#include "review/review_changes.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct review review = {
        .id = (char[]){"1"},
        .layers = {&(struct review_layer){.root = (char[]){"/w"}}, 1},
        .marks = {&(struct mark){MARK_PROTECTED, (char[]){"/w/.git/hooks"}}, 1},
    };
    struct reader input = reader_over(data, size);
    struct file_change sent = {0};
    struct file_change change = {0};
    autotext struct text record = {0};

    sent.part = reader_number(&input, 1);
    sent.git = reader_number(&input, 1);
    sent.new_mode = reader_number(&input, 2);
    autofree char *path = sent.path = fuzz_take_string(&input, '\0');
    record_add(&record, &file_change_record, &sent);
    struct reader reply = reader_over(record.data, record.length);
    if (!record_take(&reply, &file_change_record, &change) ||
        !review_changes_admit(&review, &change) || change.fate == FATE_PROTECTED)
        return 0;
    require(string_after(path, "/w/") && !strstr(path, "/../"));
    require(!string_after(path, "/w/.git/hooks/") && !(change.new_mode & (S_ISUID | S_ISGID)));
    require(change.part == PART_NONE || strstr(path, "/.git/"));
    return 0;
}
