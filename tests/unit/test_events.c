/* SPDX-License-Identifier: MIT */
/* The fields of log lines, and the receipts that say when a line is written. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "supervisor/events/event.h"
#include "supervisor/events/spool.h"

static void expect_fields(struct event event, const char *expected)
{
    autotext struct text line = {0};

    event_add_fields(&event, &line);
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '"')
            line.data[i] = '\'';
    cr_expect_str_eq(line.data, expected);
}

Test(events, each_kind_has_the_fields_of_format_1)
{
    struct address address = address_from_v4("\xcb\x00\x71\x07");

    expect_fields((struct event){.kind = EVENT_DNS, .host = "a"},
                  ",'verdict':'allow','host':'a','rule':'--ask'");
    expect_fields((struct event){.kind = EVENT_CONNECT,
                                 .refused = true,
                                 .address = &address,
                                 .port = 22,
                                 .reason = "r",
                                 .option = "allow",
                                 .fix = "f",
                                 .muted = true,
                                 .comm = "ssh"},
                  ",'verdict':'deny','host':null,'address':'203.0.113.7','port':22,"
                  "'protocol':'tcp','layer':'bpf','reason':'r','suggest':'allow = f',"
                  "'muted':true,'comm':'ssh'");
    expect_fields(
        (struct event){.kind = EVENT_CLOSE, .host = "a", .port = 80, .bytes_in = 2, .reason = "e"},
        ",'host':'a','address':null,'port':80,'bytes_out':0,'bytes_in':2,'error':'e'");
}

static struct spool spool;
static struct receipt receipts[3];
static int results[3]; /* 1 for written, -1 for lost */
static int reader;
static size_t filling;

static void on_done(struct receipt *receipt, bool written)
{
    results[receipt - receipts] = written ? 1 : -1;
}

static void commit_to_a_full_pipe(void)
{
    static const char *const lines[] = {"one\n", "two\n", "six\n"};
    int ends[2];

    loop_init();
    cr_assert(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], "12345678", 8) == 8)
        filling += 8;
    reader = ends[0];
    spool.stream = nonblocking_open(ends[1]);
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        receipts[i].done = on_done;
        spool_commit(&spool, lines[i], 4, &receipts[i]);
        cr_assert_eq(results[i], 0);
    }
}

static void take_filling(void)
{
    autofree char *bytes = xcalloc(1, filling);

    cr_assert_eq(read(reader, bytes, filling), (ssize_t)filling);
}

static void await_last(void)
{
    while (results[2] == 0)
        loop_turn();
}

TestSuite(receipts, .init = commit_to_a_full_pipe);

Test(receipts, come_when_the_reader_catches_up_and_a_cancelled_line_is_left_out)
{
    char bytes[16] = "";

    cr_expect_not(receipt_cancel(&receipts[1]));
    take_filling();
    await_last();
    cr_expect(results[0] == 1 && results[1] == 0 && results[2] == 1);
    cr_expect_eq(read(reader, bytes, sizeof(bytes) - 1), 8);
    cr_expect_str_eq(bytes, "one\nsix\n");
}

Test(receipts, fail_when_the_reader_stalls_and_only_their_lines_are_left_out)
{
    char bytes[16] = "";

    spool_add(&spool, "kept\n", 5);
    while (spool.receipts.count > 0)
        loop_turn();
    cr_expect(results[0] == -1 && results[1] == -1 && results[2] == -1 && spool.lost_lines == 3);
    take_filling();
    spool_flush(&spool);
    cr_expect_eq(read(reader, bytes, sizeof(bytes) - 1), 5);
    cr_expect_str_eq(bytes, "kept\n");
}

Test(receipts, fail_when_the_reader_goes)
{
    signal(SIGPIPE, SIG_IGN);
    close(reader);
    await_last();
    cr_expect(results[0] == -1 && results[1] == -1 && results[2] == -1);
}
