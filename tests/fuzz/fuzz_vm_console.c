/* SPDX-License-Identifier: MIT */
/*
 * What a guest's console, QEMU or virtiofsd prints. The message that quotes it is one line of text,
 * and does not depend on how the bytes were split.
 */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tiers/vm/voice.h"

static void require_one_line(const char *lines)
{
    size_t length = strlen(lines);

    require(length > 0 && lines[length - 1] == '\n');
    for (size_t i = 0; i + 1 < length; i++)
        require((unsigned char)lines[i] >= ' ' && lines[i] != '\x7f');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct voice whole = {0}, split = {0};

    voice_hear(&whole, (const char *)data, size);
    for (size_t at = 0; at < size; at++)
        voice_hear(&split, (const char *)data + at, 1);
    const char *words = voice_last_words(&whole);

    require(*words && strlen(words) < VOICE_LINE_SIZE);
    require(string_equal(words, voice_last_words(&split)));
    report_divert(require_one_line, NULL);
    report("the guest has stopped: %s", words);
    report_divert(NULL, NULL);
    return 0;
}
