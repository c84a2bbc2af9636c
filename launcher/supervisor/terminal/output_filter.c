/* SPDX-License-Identifier: MIT */
/*
 * Terminals disagree about malformed sequences, so none is passed on. A sequence is collected,
 * judged, and written anew with no control character inside it. C1 controls, which would be a
 * second spelling of every sequence, become question marks.
 */
#include "supervisor/terminal/output_filter.h"

#include <string.h>

#include "base/report.h"

#define TMUX_PREFIX "Ptmux;"
#define ST "\033\\"

enum {
    ENQ = 0x05, /* has the terminal type its answerback */
    BEL = 0x07,
    CAN = 0x18, /* cancels a sequence, and is part of what starts a ZMODEM transfer */
    SUB = 0x1a,
    ESC = 0x1b,
    DEL = 0x7f,
    KEPT_CAPACITY = 64 << 10,
};

enum state {
    IN_TEXT,
    IN_ESCAPE,
    IN_CSI,
    IN_STRING,
    IN_STRING_ESCAPE,
};

static void begin(struct output_filter *filter, enum state state)
{
    if (filter->body.capacity > KEPT_CAPACITY)
        text_free(&filter->body);
    text_clear(&filter->body);
    filter->overlong = false;
    filter->state = state;
}

static void collect(struct output_filter *filter, const void *bytes, size_t length)
{
    size_t limit =
        filter->state >= IN_STRING ? OUTPUT_FILTER_LONGEST_STRING : OUTPUT_FILTER_LONGEST_CONTROL;

    filter->overlong |= filter->body.length + length > limit;
    if (!filter->overlong)
        text_add_bytes(&filter->body, bytes, length);
}

static bool is_passthrough(const struct output_filter *filter)
{
    return !filter->wrapped && string_after(text_string(&filter->body), TMUX_PREFIX);
}

static void note_refusal(struct output_filter *filter, enum sequence_verdict verdict,
                         const char *body)
{
    if (verdict == SEQUENCE_IGNORED || filter->refused != SEQUENCE_PASSES)
        return;
    filter->refused = verdict;
    string_copy(filter->sample, sizeof(filter->sample), body);
}

/* What goes around tmux could draw outside its pane, so it may only ask, or place an image. */
static bool may_be_wrapped(const struct text *body)
{
    if (*body->data == '[')
        return strchr("Hcnpqtu", body->data[body->length - 1]);
    return strchr("]P_78", *body->data);
}

/* NOLINTBEGIN(misc-no-recursion): a wrapped stream is not unwrapped again. */
static void end_passthrough(struct output_filter *filter, struct text *out)
{
    struct output_filter inner = {.wrapped = true};
    autotext struct text passed = {0};

    output_filter_run(&inner, filter->body.data + strlen(TMUX_PREFIX),
                      filter->body.length - strlen(TMUX_PREFIX), &passed);
    note_refusal(filter, inner.refused, inner.sample);
    text_free(&inner.body);
    if (passed.length == 0)
        return;
    text_add(out, "\033" TMUX_PREFIX);
    for (size_t i = 0; i < passed.length; i++)
        text_add_bytes(out, (char[]){passed.data[i], ESC}, passed.data[i] == ESC ? 2 : 1);
    text_add(out, ST);
}

static void end_sequence(struct output_filter *filter, const char *terminator, struct text *out)
{
    const struct text *body = &filter->body;

    if (filter->overlong) {
        note_refusal(filter, SEQUENCE_DRIVES_TERMINAL, body->data);
    } else if (is_passthrough(filter)) {
        end_passthrough(filter, out);
    } else {
        enum sequence_verdict verdict = sequence_judge(body->data);

        note_refusal(filter, verdict, body->data);
        if (verdict == SEQUENCE_PASSES && (!filter->wrapped || may_be_wrapped(body))) {
            text_add(out, "\033");
            text_add_bytes(out, body->data, body->length);
            text_add(out, terminator);
        }
    }
    begin(filter, IN_TEXT);
}

static void take_in_string(struct output_filter *filter, unsigned char byte, struct text *out)
{
    bool is_osc = *filter->body.data == ']';

    if (byte == ESC)
        filter->state = IN_STRING_ESCAPE;
    else if (byte == BEL && is_osc)
        end_sequence(filter, "\a", out);
    else if (is_osc && filter->body.length == 1 && (byte == 'P' || byte == 'R'))
        begin(filter, IN_TEXT); /* The Linux console's palette has no terminator. */
    else if ((byte >= ' ' && byte != DEL) || (byte == BEL && is_passthrough(filter)))
        collect(filter, &byte, 1);
}

static void take_in_control(struct output_filter *filter, unsigned char byte, struct text *out)
{
    bool is_first = filter->body.length == 0;

    collect(filter, &byte, 1);
    if (is_first && byte == '[')
        filter->state = IN_CSI;
    else if (is_first && strchr("]P_^Xk", byte)) /* "k" names a window of screen or tmux */
        filter->state = IN_STRING;
    else if (byte >= (filter->state == IN_CSI ? '@' : '0'))
        end_sequence(filter, "", out);
}

static void take(struct output_filter *filter, unsigned char byte, struct text *out)
{
    if (filter->state == IN_STRING_ESCAPE) {
        if (byte == '\\') {
            end_sequence(filter, ST, out);
            return;
        }
        if (byte == ESC && is_passthrough(filter)) {
            filter->state = IN_STRING;
            collect(filter, &byte, 1);
            return;
        }
        begin(filter, IN_ESCAPE);
    }
    if (byte == CAN || byte == SUB) {
        begin(filter, IN_TEXT);
    } else if (filter->state == IN_STRING) {
        take_in_string(filter, byte, out);
    } else if (byte == ESC) {
        begin(filter, IN_ESCAPE);
    } else if (filter->state != IN_TEXT && byte >= ' ' && byte < DEL) {
        take_in_control(filter, byte, out);
    } else {
        /* A control character acts even in the middle of a sequence. Other text ends it. */
        if (byte > DEL && filter->state != IN_TEXT)
            begin(filter, IN_TEXT);
        if (byte != ENQ && !filter->wrapped)
            text_add_bytes(out, &byte, 1);
    }
}

static unsigned char without_c1(unsigned char byte)
{
    return byte >= 0x80 && byte < 0xa0 ? '?' : byte;
}

/* The second byte rules out overlong forms, surrogates, and the C1 controls themselves. */
static bool continues(unsigned char lead, bool is_second, unsigned char byte)
{
    unsigned char lowest = 0x80;
    unsigned char highest = 0xbf;

    if (is_second) {
        lowest = lead == 0xc2 || lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : lowest;
        highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : highest;
    }
    return byte >= lowest && byte <= highest;
}

/* A byte in the range of C1 passes only within a whole character. No first byte is held back. */
static void decode(struct output_filter *filter, unsigned char byte, struct text *out)
{
    __typeof__(filter->character) *character = &filter->character;
    bool fits = character->missing && continues(character->lead, character->count == 0, byte);

    if (fits) {
        character->rest[character->count++] = byte;
        if (--character->missing > 0)
            return;
    }
    for (unsigned i = 0; i < character->count; i++)
        take(filter, fits ? character->rest[i] : without_c1(character->rest[i]), out);
    character->count = character->missing = 0;
    if (fits)
        return;
    character->lead = byte;
    if (byte >= 0xc2 && byte <= 0xf4)
        character->missing = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    take(filter, without_c1(byte), out);
}

/* How many of the next bytes are printable ASCII that cannot change the state. */
static size_t plain_run(const struct output_filter *filter, const char *bytes, size_t length)
{
    bool in_text = filter->state == IN_TEXT && !filter->wrapped;
    bool in_string = filter->state == IN_STRING && filter->body.length >= OUTPUT_FILTER_SAMPLE;
    size_t run = 0;

    if ((in_text || in_string) && !filter->character.missing)
        while (run < length && bytes[run] >= ' ' && bytes[run] < DEL)
            run++;
    return run;
}

void output_filter_run(struct output_filter *filter, const char *bytes, size_t length,
                       struct text *out)
{
    for (size_t at = 0; at < length;) {
        size_t run = plain_run(filter, bytes + at, length - at);

        if (run == 0)
            decode(filter, (unsigned char)bytes[at++], out);
        else if (filter->state == IN_TEXT)
            text_add_bytes(out, bytes + at, run);
        else
            collect(filter, bytes + at, run);
        at += run;
    }
}
/* NOLINTEND(misc-no-recursion) */

void output_filter_finish(struct output_filter *filter)
{
    static const char *const reasons[] = {
        [SEQUENCE_READS_CLIPBOARD] = "reads the clipboard",
        [SEQUENCE_TRANSFERS_FILE] = "transfers a file",
        [SEQUENCE_DRIVES_TERMINAL] = "may control the terminal",
    };

    if (filter->refused != SEQUENCE_PASSES) {
        autofree char *sample = string_escaped(filter->sample);

        report_with_fix(error_of("the terminal filter dropped output that %s: ESC %s",
                                 reasons[filter->refused], sample),
                        "if you trust the command with your terminal, add --terminal raw");
    }
    text_free(&filter->body);
    *filter = (struct output_filter){0};
}
