/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "registry/settings.h"

static settings list;

static void clear(void)
{
    settings_free(&list);
}

TestSuite(settings, .fini = clear);

static struct error error;

static bool parse(const char *text, enum settings_dialect dialect)
{
    autotext struct text file = {0};

    text_add(&file, text);
    clear();
    return settings_parse(&file, dialect, &list, &error);
}

static void expect(const char *key, const char *value)
{
    const char *found = settings_get(&list, "%s", key);

    cr_expect(value ? string_equal(found, value) : !found, "%s is %s", key, found ?: "unset");
}

Test(settings, flat_files_as_people_save_them)
{
    parse("\xef\xbb\xbf; note\r\n a = 1 ; why\r\n//h:81/:_auth=\"b=# c\"\n#d=1\na=2\ne",
          SETTINGS_FLAT);
    expect("a", "2");
    expect("//h:81/:_auth", "b=# c");
    expect("#d", NULL);
    expect("e", NULL);
}

Test(settings, ini_has_sections_spellings_and_continuations)
{
    parse("[global]\n  Index_URL: https://a/#b\n  more =\n    one\n\n    two\n[install]\nx=1",
          SETTINGS_INI);
    expect("global.index-url", "https://a/#b");
    expect("global.more", " one two");
    expect("install.x", "1");
}

Test(settings, toml_tables_in_each_form)
{
    parse("a.'b-c'.d = 'one'\n[ e.\"f\" ] # note\ng = \"two\" # note\n"
          "[h]\ni = { n = 1, j = \"x, y = z\", k = 'three' }",
          SETTINGS_TOML);
    expect("a.b-c.d", "one");
    expect("e.f.g", "two");
    expect("h.i.j", "x, y = z");
    expect("h.i.k", "three");
}

Test(settings, netrc_gives_no_host_the_default_password)
{
    parse("machine a login b\n\tpassword c\nmachine d login e\ndefault login f password g",
          SETTINGS_NETRC);
    expect("a password", "c");
    expect("d login", "e");
    expect("d password", NULL);
}

Test(settings, netrc_gives_no_host_the_password_in_a_comment_or_a_macro)
{
    parse("machine a login b password c#1\n#machine old login x password y\n"
          "machine d # the password is new\n account login password \"e \\\"f\"\n"
          "macdef init\npassword z\n\nmachine g password #h\n",
          SETTINGS_NETRC);
    expect("a login", "b");
    expect("a password", "c#1");
    expect("d login", NULL);
    expect("d password", "e \"f");
    expect("g password", "#h");
}

Test(settings, toml_takes_no_text_in_a_string_or_an_array_for_a_setting)
{
    parse(
        "a = \"\"\"\r\nb = 1\n[c]\"\"\"\"\nd = [ # ]\n  \"]\", { e = 2 },\n  [3] ]\n"
        "f = { g = { h = true }, i = ['}'], j = 'C:\\x' }\nk = \"q\\\"\\u0041\"\r\nbad line\nl=2#c",
        SETTINGS_TOML);
    expect("a", "b = 1\n[c]\"");
    expect("f.g.h", "true");
    expect("f.j", "C:\\x");
    expect("k", "q\"A");
    expect("l", "2");
    cr_expect_eq(list.count, 5);
}

Test(settings, xml_as_people_save_it)
{
    static const char *const files[] = {
        "<a><b> 1&amp;2 </b></a>",
        "\xef\xbb\xbf\r\n<?xml version=\"1.0\"?>\r\n<a>\r\n<b>\r\n1&#38;2\r\n</b>\r\n</a>\r\n",
        "<a x='>'><!-- <b>no</b> --><b>1<!-- note --><![CDATA[&]]>2</b><c/></a>",
        "<m:a xmlns:m='urn:m' xsi:unbound='1'><m:b>1&#x26;2</m:b></m:a>",
        "<!DOCTYPE a [<!ENTITY two '2'>]><a><b>1&amp;&two;</b></a>",
        "<a><name>&copy;</name><b>1&amp;2</b></a>",
        "<?xml version='1.0' encoding='windows-1252'?><a><!-- \x93 --><b>1&amp;2</b></a>",
        "<?xml version='1.0' encoding='UTF-8'?><a><!-- caf\xe9 --><b>1&amp;2</b></a>",
    };

    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        cr_expect(parse(files[i], SETTINGS_XML), "%s: %s", files[i], error.what);
        expect("a.b", "1&2");
    }
    cr_expect(parse(" \n<!-- nothing yet -->\n", SETTINGS_XML));
}

Test(settings, broken_xml_gives_its_line_and_no_settings)
{
    cr_expect(!parse("<a><b>1</b>\n<c>secret</d></a>", SETTINGS_XML));
    cr_expect_str_eq(error.what, "line 2: mismatched tag");
    cr_expect_eq(list.count, 0);
    cr_expect(!parse("<a><b>1</b>", SETTINGS_XML));
    cr_expect_str_eq(error.what, "line 1: an element is not closed");
}
