/* SPDX-License-Identifier: MIT */
/*
 * A box's terminal output. What passes does not depend on how it is cut up, holds nothing that the
 * filter would refuse, and has no forbidden sequence in its usual spelling.
 */
#include <string.h>

#include "supervisor/terminal/output_filter.h"
#include "tests/fuzz/fuzz.h"

static enum sequence_verdict filter_in_pieces(const char *bytes, size_t size, size_t piece,
                                              struct text *out)
{
    struct output_filter filter = {0};

    for (size_t at = 0; at < size; at += piece)
        output_filter_run(&filter, bytes + at, size - at < piece ? size - at : piece, out);
    text_free(&filter.body);
    return filter.refused;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const forbidden[] = {
        "\033]52;c;?", "\033]5113", "\033]5522", "\033[21t", "\033[5i",  "\033P@", "\033P1000p",
        "\033_Gt=f",   "\033k",     "\xc2\x9b",  "\xc2\x9d", "\xc2\x90", "\030",   "\005"};
    autotext struct text whole = {0};
    autotext struct text bytewise = {0};
    autotext struct text again = {0};

    require(filter_in_pieces((const char *)data, size, size, &whole) ==
            filter_in_pieces((const char *)data, size, 1, &bytewise));
    require(whole.length <= size && whole.length == bytewise.length);
    require(memcmp(text_string(&whole), text_string(&bytewise), whole.length) == 0);
    require(filter_in_pieces(whole.data, whole.length, whole.length, &again) == SEQUENCE_PASSES);
    for (size_t i = 0; i < ARRAY_LEN(forbidden); i++)
        require(!memmem(text_string(&whole), whole.length, forbidden[i], strlen(forbidden[i])));
    return 0;
}
