/* SPDX-License-Identifier: MIT */
/* What a program or the guest's console has said. Only one line is kept, which tells the most. */
#pragma once

#include <stddef.h>

enum {
    VOICE_LINE_SIZE = 256, /* a longer line is cut */
};

enum voice_rank {
    VOICE_CHATTER,
    VOICE_COMPLAINT,
    VOICE_CAUSE,
};

struct voice {
    char line[VOICE_LINE_SIZE];
    size_t length;
    char kept[VOICE_LINE_SIZE];
    enum voice_rank rank; /* of that line */
};

void voice_hear(struct voice *voice, const char *bytes, size_t length);
/* The first cause, or else the first complaint, or else the last line. It is not escaped. */
const char *voice_last_words(struct voice *voice);
