/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "base/keys.h"
#include "supervisor/terminal/panel_view.h"

/* The last result for `bytes`. No earlier one may be a key that could answer a question. */
static int decoded(const char *bytes)
{
    struct keys keys = {0};
    int key = KEY_PENDING;

    for (; *bytes; bytes++) {
        cr_expect_geq(key, KEY_OTHER);
        key = keys_take(&keys, *bytes);
    }
    return key;
}

Test(keys, every_encoding_gives_the_same_key)
{
    const char *spellings[] = {"\035", "\033[93;5u", "\033[93;133:2u", "\033[27;5;93~",
                               "\033[1098::93;5:1u"};

    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        cr_expect_eq(decoded(spellings[i]), KEY_CONTROL(']'), "%zu", i);
    cr_expect_eq(decoded("\033[110;2u"), 'N');
    cr_expect_eq(decoded("\033[27u"), KEY_ESCAPE);
    cr_expect_eq(decoded("\033OB"), KEY_DOWN);
    cr_expect_eq(decoded("\033[93;7u"), KEY_OTHER);
    cr_expect_eq(decoded("\033[93;5:3u"), KEY_IGNORED);
    cr_expect_eq(decoded("\033[57442;5u"), KEY_IGNORED);
}

Test(keys, replies_pastes_and_the_mouse_hold_no_key)
{
    cr_expect_eq(decoded("\033]11;rgb:aa/aa/aa\ar"), 'r');
    cr_expect_eq(decoded("\033P1$r\033ra\033\\r"), 'r');
    cr_expect_eq(decoded("\033[200~a\035\033[201~r"), 'r');
    cr_expect_eq(decoded("\033[Maaar"), 'r');
    cr_expect_eq(decoded("\033[?97u"), KEY_REPLY);
    cr_expect_eq(decoded("\033[0n"), KEY_REPLY);
}

Test(keys, the_late_end_of_a_sequence_is_no_key)
{
    struct keys keys = {0};

    cr_expect_eq(keys_take(&keys, '\033'), KEY_PENDING);
    cr_expect_eq(keys_flush(&keys), KEY_ESCAPE);
    for (const char *rest = "[0n"; *rest; rest++)
        cr_expect_geq(keys_take(&keys, *rest), KEY_OTHER);
    cr_expect_eq(keys_take(&keys, 'n'), 'n');
}

Test(keys, names)
{
    cr_expect_eq(keys_from_name("Ctrl+G"), KEY_CONTROL('g'));
    cr_expect_eq(keys_from_name("^]"), KEY_CONTROL(']'));
    cr_expect_eq(keys_from_name("ctrl-["), -1);
    cr_expect_eq(keys_from_name("ctrl-"), -1);
}

Test(panel_view, text_stays_text_and_choices_wait_for_its_end)
{
    const char *title = "a\033[2Kb";
    struct panel_view view = {.columns = 40,
                              .rows = 8,
                              .heading = "",
                              .titles = &title,
                              .count = 1,
                              .text = "1\n2\r\n3\n4\n5\n6\033]0;\n7",
                              .choices = "[y] yes"};
    autotext struct text out = {0};

    cr_expect_not(panel_view_draw(&view, &out));
    cr_expect_null(strstr(out.data, "[y]"));
    view.page = SIZE_MAX;
    cr_expect(panel_view_draw(&view, &out));
    cr_expect_not_null(strstr(out.data, "[y]"));
    cr_expect_null(strstr(out.data, "\033[2K"));
    cr_expect_null(strstr(out.data, "\033]"));
    cr_expect_null(strchr(out.data, '\r'));
}
