#include <criterion/criterion.h>

#include "registry/settings.h"

static settings list;

static void clear(void)
{
    settings_free(&list);
}

TestSuite(settings, .fini = clear);

static void expect(const char *key, const char *value)
{
    const char *found = settings_get(&list, "%s", key);

    cr_expect(value ? string_equal(found, value) : !found, "%s is %s", key, found ?: "unset");
}

Test(settings, flat_files_as_people_save_them)
{
    settings_parse("\xef\xbb\xbf; note\r\n a = 1 ; why\r\n//h:81/:_auth=\"b=# c\"\n#d=1\na=2\ne",
                   SETTINGS_FLAT, &list);
    expect("a", "2");
    expect("//h:81/:_auth", "b=# c");
    expect("#d", NULL);
    expect("e", NULL);
}

Test(settings, ini_has_sections_spellings_and_continuations)
{
    settings_parse(
        "[global]\n  Index_URL: https://a/#b\n  more =\n    one\n\n    two\n[install]\nx=1",
        SETTINGS_INI, &list);
    expect("global.index-url", "https://a/#b");
    expect("global.more", " one two");
    expect("install.x", "1");
}

Test(settings, toml_tables_in_each_form)
{
    settings_parse("a.'b-c'.d = 'one'\n[ e.\"f\" ] # note\ng = \"two\" # note\n"
                   "[h]\ni = { n = 1, j = \"x, y = z\", k = 'three' }",
                   SETTINGS_TOML, &list);
    expect("a.b-c.d", "one");
    expect("e.f.g", "two");
    expect("h.i.j", "x, y = z");
    expect("h.i.k", "three");
}

Test(settings, netrc_gives_no_host_the_default_password)
{
    settings_parse("machine a login b\n\tpassword c\nmachine d login e\ndefault login f password g",
                   SETTINGS_NETRC, &list);
    expect("a password", "c");
    expect("d login", "e");
    expect("d password", NULL);
}

Test(settings, netrc_gives_no_host_the_password_in_a_comment_or_a_macro)
{
    settings_parse("machine a login b password c#1\n#machine old login x password y\n"
                   "machine d # the password is new\n account login password \"e \\\"f\"\n"
                   "macdef init\npassword z\n\nmachine g password #h\n",
                   SETTINGS_NETRC, &list);
    expect("a login", "b");
    expect("a password", "c#1");
    expect("d login", NULL);
    expect("d password", "e \"f");
    expect("g password", "#h");
}

Test(settings, xml_leaves_without_comments)
{
    settings_parse("<?xml version=\"1\"?><a x=\"y\"><!-- <b>no</b> --><c> 1&amp;2 </c><d/>"
                   "<e><![CDATA[<&amp;>]]></e><f>cut",
                   SETTINGS_XML, &list);
    expect("a.b", NULL);
    expect("a.c", "1&2");
    expect("a.e", "<&amp;>");
    expect("a.f", NULL);
}
