/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "supervisor/terminal/output_filter.h"

#define CSI "\033["
#define OSC "\033]"
#define DCS "\033P"
#define APC "\033_"
#define ST "\033\\"

static void expect(const char *input, const char *output, enum sequence_verdict verdict)
{
    for (size_t cut = 0; cut < strlen(input); cut++) {
        struct output_filter filter = {0};
        autotext struct text out = {0};

        output_filter_run(&filter, input, cut, &out);
        output_filter_run(&filter, input + cut, strlen(input) - cut, &out);
        cr_expect_str_eq(text_string(&out), output, "for %s", input + 1);
        cr_expect_eq(filter.refused, verdict, "for %s", input + 1);
        text_free(&filter.body);
    }
}

Test(output_filter, what_programs_use_passes_unchanged)
{
    static const char *const samples[] = {
        "plain\r\n\t\a\b caf\xc3\xa9 \xe2\x9c\x9d \xf0\x9f\x98\x9b latin \xe9",
        CSI "38:2::1:2:3m" CSI "2J" CSI "?1049;1006h" CSI ">1u" CSI ">4;2m" CSI "2 q" CSI "6n",
        CSI "18t" CSI "22;0;0t" CSI "?2026$p\0337\033(0\033c",
        OSC "0;\xe2\x9c\xb3 title\a" OSC "11;?" ST OSC "8;;https://a.example/?b" ST,
        OSC "52;c;aGk=\a" OSC "9;done\a" OSC "9;4;1;50\a" OSC "777;notify;a;b\a",
        OSC "1337;File=name=YQ==;inline=1:AAAA\a" OSC "7501;state=clear" ST,
        DCS "0;1q#0;2;0;0;0~~" ST DCS "+q544e" ST DCS "$qm" ST APC "Ga=T,f=100,t=d;AAAA" ST,
        DCS "tmux;\033" OSC "52;c;aGk=\a" ST DCS "tmux;\033" APC "Gm=0;AA\033" ST ST,
    };

    for (size_t i = 0; i < ARRAY_LEN(samples); i++)
        expect(samples[i], samples[i], SEQUENCE_PASSES);
}

Test(output_filter, the_clipboard_cannot_be_read)
{
    expect("a" OSC "52;c;?\ab", "ab", SEQUENCE_READS_CLIPBOARD);
    expect(OSC "5\n2;;\r?" ST, "", SEQUENCE_READS_CLIPBOARD);
    expect(OSC "052;c;?\a", "", SEQUENCE_DRIVES_TERMINAL);
    expect(OSC "5522;type=read;Lg==" ST, "", SEQUENCE_READS_CLIPBOARD);
    expect(DCS "tmux;\033" OSC "52;c;?\a" ST "b", "b", SEQUENCE_READS_CLIPBOARD);
    expect(OSC "0;title" OSC "52;c;?\a", "", SEQUENCE_READS_CLIPBOARD);
}

Test(output_filter, files_cannot_be_transferred)
{
    expect(OSC "1337;File=name=YQ==:AAAA\a", "", SEQUENCE_TRANSFERS_FILE);
    expect(OSC "1337;File=inline=1;inline=0:AAAA\a", "", SEQUENCE_TRANSFERS_FILE);
    expect(OSC "5113;ac=send" ST CSI "5i", "", SEQUENCE_TRANSFERS_FILE);
    expect(APC "Ga=T,t=d,t=f;L2E=" ST, "", SEQUENCE_TRANSFERS_FILE);
    expect("**\030B00", "**B00", SEQUENCE_PASSES);
}

Test(output_filter, the_terminal_cannot_be_driven)
{
    expect(CSI "21t" CSI "8;1;1t" CSI "1;1;1;1;1;1*y", "", SEQUENCE_DRIVES_TERMINAL);
    expect(DCS "@kitty-cmd{}" ST DCS "1000p" ST OSC "9;7;sh\a", "", SEQUENCE_DRIVES_TERMINAL);
    expect("\033kname" ST OSC "7;file:///a\a" CSI "?1;38h\033%@\005", "", SEQUENCE_PASSES);
    expect(DCS "tmux;text\033" CSI "2J" ST, "", SEQUENCE_PASSES);
}

Test(output_filter, c1_controls_are_replaced)
{
    expect("\235a \302\235b \340\202\233c \342\233d", "?a \302?b \340??c \342?d", SEQUENCE_PASSES);
    expect("\302\033%@\235", "\302?", SEQUENCE_PASSES);
}

Test(output_filter, an_endless_string_is_bounded)
{
    static char block[1 << 20];
    struct output_filter filter = {0};
    autotext struct text out = {0};

    memset(block, 'A', sizeof(block));
    output_filter_run(&filter, DCS "q", 3, &out);
    for (size_t sent = 0; sent <= OUTPUT_FILTER_LONGEST_STRING; sent += sizeof(block))
        output_filter_run(&filter, block, sizeof(block), &out);
    cr_expect_leq(filter.body.length, OUTPUT_FILTER_LONGEST_STRING);
    output_filter_run(&filter, ST "after", 7, &out);
    cr_expect_str_eq(text_string(&out), "after");
    text_free(&filter.body);
}
