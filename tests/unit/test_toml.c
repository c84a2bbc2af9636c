/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "formats/toml.h"

static const char sample[] = "a = [ 'one', # old\n  { b = 2 }, [3], ]\n"
                             "[[index]] # first\nurl = 'x'\n"
                             "[[index]]\nurl = \"y\"\nwhen = 2020-01-01 00:00:00Z \n"
                             "token \"forgotten\"\n";

Test(toml, arrays_and_repeated_tables_have_numbers)
{
    autosettings settings list = {0};

    toml_parse_all(sample, &list);
    cr_assert_eq(list.count, 6);
    cr_expect_str_eq(settings_get(&list, "a.0"), "one");
    cr_expect_str_eq(settings_get(&list, "a.1.b"), "2");
    cr_expect_str_eq(settings_get(&list, "a.2.0"), "3");
    cr_expect_str_eq(settings_get(&list, "index.0.url"), "x");
    cr_expect_str_eq(settings_get(&list, "index.1.url"), "y");
    cr_expect_str_eq(settings_get(&list, "index.1.when"), "2020-01-01 00:00:00Z");
}

Test(toml, a_rewrite_changes_values_and_copies_no_comment)
{
    autosettings settings list = {0};
    autotext struct text out = {0};

    toml_parse_all(sample, &list);
    list.items[3].value[0] = '"';
    toml_rewrite(sample, &list, &out);
    cr_expect_str_eq(out.data, "a = [ 'one', \n  { b = 2 }, [3], ]\n"
                               "[[index]] \nurl = \"\\\"\"\n"
                               "[[index]]\nurl = \"y\"\nwhen = 2020-01-01 00:00:00Z \n"
                               " (not TOML)\n");
}

Test(toml, a_table_belongs_to_the_last_item_of_its_array)
{
    autosettings settings list = {0};

    toml_parse_all("[[a]]\n[[b]]\nx = 1\n[[a]]\n[a.c]\nx = 2\n[[a.d]]\n[[a.d]]\nx = 3\n"
                   "[[a]]\n[[a.d]]\nx = 4",
                   &list);
    cr_expect_str_eq(settings_get(&list, "b.0.x"), "1");
    cr_expect_str_eq(settings_get(&list, "a.1.c.x"), "2");
    cr_expect_str_eq(settings_get(&list, "a.1.d.1.x"), "3");
    cr_expect_str_eq(settings_get(&list, "a.2.d.0.x"), "4");
}

Test(toml, a_byte_order_mark_and_escapes)
{
    autosettings settings list = {0};

    toml_parse_all("\xef\xbb\xbf[t]\r\na = \"\\x41\\u00e9\\u20ac\\U0001F600\\u0000\\u12\"\r\n",
                   &list);
    cr_expect_str_eq(settings_get(&list, "t.a"), "A\u00e9\u20ac\U0001F600\\u0000\\u12");
}
