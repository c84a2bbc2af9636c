/* SPDX-License-Identifier: MIT */
/* Strings, and the escaping that stands between a box and the user's terminal or log. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/hostname.h"
#include "base/report.h"
#include "tests/unit/seeded.h"

static void expect_added(void (*add)(struct text *, const char *), const char *in, const char *out)
{
    autotext struct text text = {0};

    add(&text, in);
    cr_expect_str_eq(text_string(&text), out);
}

Test(text, grows_through_every_size)
{
    autotext struct text text = {0};
    size_t total = 0;

    cr_assert_str_eq(text_string(&text), "");
    for (int width = 1; width < 400; width++) {
        text_printf(&text, "%*d", width, 7);
        total += (size_t)width;
        cr_assert(text.length == total && strlen(text.data) == total);
    }
    autofree char *taken = text_take(&text);
    cr_assert(taken[total - 1] == '7' && text.data == NULL);
}

Test(text, escapes_what_a_terminal_would_act_on)
{
    expect_added(text_add_escaped, "caf\xc3\xa9 \xf0\x9f\x99\x82", "caf\xc3\xa9 \xf0\x9f\x99\x82");
    expect_added(text_add_escaped, "\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f");
    expect_added(text_add_escaped, "\xc2\x9b", "\\xc2\\x9b");          /* CSI */
    expect_added(text_add_escaped, "\xe2\x80\x8f", "\\xe2\\x80\\x8f"); /* right-to-left mark */
    expect_added(text_add_escaped, "\xc0\xaf", "\\xc0\\xaf");          /* overlong */
    expect_added(text_add_escaped, "\xed\xa0\x80", "\\xed\\xa0\\x80"); /* surrogate */
    expect_added(text_add_escaped, "\xe2\x82", "\\xe2\\x82");          /* cut short */
}

Test(text, shows_what_a_reader_would_not_see)
{
    expect_added(text_add_escaped, "a\u200bb\u061c", "a\\xe2\\x80\\x8bb\\xd8\\x9c");
    expect_added(text_add_escaped, "\U000e0041", "\\xf3\\xa0\\x81\\x81");
    expect_added(text_add_json, "\U000e0041", "\"\\udb40\\udc41\"");
    expect_added(text_add_escaped, "\U0001f469\u200d\U0001f4bb", "\U0001f469\u200d\U0001f4bb");
}

Test(text, quotes_for_the_shell_only_when_needed)
{
    expect_added(text_add_shell, "a.example:22,443", "a.example:22,443");
    expect_added(text_add_shell, "", "''");
    expect_added(text_add_shell, "*.example", "'*.example'");
    expect_added(text_add_shell, "it's $HOME", "'it'\\''s $HOME'");
}

Test(text, any_bytes_become_valid_json_and_printable_text)
{
    for (int round = 0; round < 5000; round++) {
        char bytes[12] = {0};
        autotext struct text json = {0};

        for (unsigned i = seeded_below(sizeof(bytes)); i-- > 0;)
            bytes[i] = (char)(1 + seeded_below(round % 2 ? 255 : 127));
        autofree char *escaped = string_escaped(bytes);
        text_add_json(&json, bytes);
        json_t *parsed = json_loads(json.data, JSON_DECODE_ANY, NULL);
        json_t *original = json_string(bytes); /* NULL unless it is UTF-8 */

        cr_assert_not_null(parsed, "%s", escaped);
        cr_assert(!original || json_equal(parsed, original), "%s", escaped);
        text_add(&json, escaped);
        for (const char *at = json.data; *at; at++)
            cr_assert((unsigned char)*at >= ' ' && *at != 0x7f, "%s", escaped);
        json_decref(parsed);
        json_decref(original);
    }
    expect_added(text_add_json, NULL, "null");
}

Test(string, numbers_are_plain_and_bounded)
{
    static const char *const bad[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1.0", "65536", "999999"};
    uint64_t number = 0;

    cr_assert(string_to_number("065535", 65535, &number) && number == 65535);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_expect_not(string_to_number(bad[i], 65535, &number), "%s", bad[i]);
    cr_assert(string_to_number("18446744073709551615", UINT64_MAX, &number));
    cr_assert_not(string_to_number("18446744073709551616", UINT64_MAX, &number));
    cr_assert_not(string_to_number("7", 5, &number));
}

Test(string, helpers)
{
    char small[4];
    char padded[] = " \t a b\r\n";

    cr_assert(string_copy(small, sizeof(small), "abc"));
    cr_assert_not(string_copy(small, sizeof(small), "wxyz"));
    cr_assert_str_eq(small, "wxy");
    cr_assert_str_eq(string_trim(padded), "a b");
    cr_assert_str_eq(string_after("prefix", "pre"), "fix");
    cr_assert_null(string_after("pr", "pre"));
    cr_assert(string_ends_with("a.conf", ".conf") && !string_ends_with("f", ".conf"));
    cr_assert_not(string_equal(NULL, ""));
}

Test(hostname, has_one_spelling)
{
    static const char *const bad[] = {"",    ".",   "a..", ".a",      "a..b",
                                      "a b", "a/b", "*.a", "\xc3\xa9"};
    char name[HOSTNAME_SIZE];

    cr_assert(hostname_normalize("_X-1.Example.", 13, name));
    cr_assert_str_eq(name, "_x-1.example");
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        cr_expect_not(hostname_normalize(bad[i], strlen(bad[i]), name), "%s", bad[i]);
    cr_assert_not(hostname_normalize("a.example\0.b", 12, name));
}

Test(hostname, has_the_limits_of_dns)
{
    char longest[HOSTNAME_SIZE];
    char name[HOSTNAME_SIZE];

    memset(longest, 'a', sizeof(longest));
    cr_assert(hostname_normalize(longest, 63, name) && !hostname_normalize(longest, 64, name));
    longest[63] = longest[127] = longest[191] = '.';
    cr_assert(hostname_normalize(longest, 253, name) && !hostname_normalize(longest, 254, name));
    longest[253] = '.';
    cr_assert(hostname_normalize(longest, 254, name));
}

Test(report, escapes_all_but_an_indented_line, .init = cr_redirect_stderr)
{
    errno = ENOENT;
    report_errno("cannot open %s", "a\nagentjail: \x1b");
    report_with_fix(error_of("broken"), "mend it");
    cr_assert_stderr_eq_str("agentjail: cannot open a\\x0aagentjail: \\x1b: No such file or "
                            "directory\nagentjail: broken\n  fix: mend it\n");
}

static void exit_with_7(void)
{
    _exit(7);
}

static void exit_with_8(void)
{
    _exit(8);
}

Test(report, die_exits_125, .init = cr_redirect_stderr, .exit_code = EXIT_FAILED)
{
    die("broken");
}

Test(report, die_runs_the_newest_handler_first, .init = cr_redirect_stderr, .exit_code = 8)
{
    on_die(exit_with_7);
    on_die(exit_with_8);
    die("broken");
}
