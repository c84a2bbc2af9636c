/* SPDX-License-Identifier: MIT */
/* Which control sequences of a box may reach the terminal. docs/terminal.md has the list. */
#pragma once

enum sequence_verdict {
    SEQUENCE_PASSES,
    SEQUENCE_IGNORED, /* dropped with no report: garbage, a hint, or a probe that has a fallback */
    SEQUENCE_READS_CLIPBOARD,
    SEQUENCE_TRANSFERS_FILE,
    SEQUENCE_DRIVES_TERMINAL, /* or is not known */
};

/*
 * Judges one whole sequence. `body` is what follows its ESC, less a string's terminator, and has no
 * control character.
 */
enum sequence_verdict sequence_judge(const char *body);
