/* SPDX-License-Identifier: MIT */
#include "tiers/vm/voice.h"

#include <string.h>

#include "base/text.h"

static void end_line(struct voice *voice)
{
    voice->line[voice->length] = '\0';
    voice->length = 0;
    const char *cause =
        strstr(voice->line, "Kernel panic") ?: string_after(voice->line, "agentjail: ");
    const char *words = cause ?: voice->line;
    enum voice_rank rank = cause                        ? VOICE_CAUSE
                           : strcasestr(words, "error") ? VOICE_COMPLAINT
                                                        : VOICE_CHATTER;

    if (*words && (rank > voice->rank || voice->rank == VOICE_CHATTER)) {
        string_copy(voice->kept, sizeof(voice->kept), words);
        voice->rank = rank;
    }
}

void voice_hear(struct voice *voice, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            end_line(voice);
        else if (bytes[i] && voice->length < VOICE_LINE_SIZE - 1)
            voice->line[voice->length++] = bytes[i];
    }
}

const char *voice_last_words(struct voice *voice)
{
    end_line(voice);
    return *voice->kept ? voice->kept : "it gave no reason";
}
