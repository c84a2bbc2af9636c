/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "supervisor/desktop/image_paths.h"
#include "supervisor/desktop/web_address.h"

static void expect_paths(const char *text, const char *expected)
{
    strings paths = image_paths_in(text, "/home/a");
    autotext struct text joined = {0};

    vec_each (path, &paths)
        text_printf(&joined, "%s|", *path);
    cr_expect_str_eq(text_string(&joined), expected, "for %s", text);
    strings_free(&paths);
}

Test(image_paths, each_way_that_terminals_spell_a_drop)
{
    expect_paths("/a/b c.PNG\n", "/a/b c.PNG|");
    expect_paths("/a/it's.png", "/a/it's.png|");
    expect_paths("'/a/it'\\''s.jpg' /b\\ c.gif \"/d e.webp\" ", "/a/it's.jpg|/b c.gif|/d e.webp|");
    expect_paths("file:///a%20b.png\r\nfile://localhost/c.png", "/a b.png|/c.png|");
    expect_paths("~/a.png", "/home/a/a.png|");
}

Test(image_paths, anything_else_names_none)
{
    static const char *const texts[] = {"",       "see /a.png",         "/a.png is broken", "a.png",
                                        "/a.txt", "file://other/a.png", "file:///a%00.png"};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        expect_paths(texts[i], "");
}

Test(web_address, the_host_and_the_callback_are_found)
{
    struct web_address address;
    struct error error;

    cr_assert(web_address_parse("HTTPS://A.example/?a=b&r=http%3A%2F%2F127.0.0.1%3A1455%2Fc",
                                &address, &error));
    cr_expect_str_eq(address.host, "a.example");
    cr_expect(address.port == 443 && address.callback == 1455 && !address.is_local);
    cr_assert(web_address_parse("http://[::1]:3000", &address, &error));
    cr_expect(address.port == 3000 && address.is_local);
    cr_assert(
        web_address_parse("http://a.example?r=http://localhost.example:1/", &address, &error));
    cr_expect_eq(address.callback, 0);
}

Test(web_address, what_a_browser_may_read_otherwise_is_refused)
{
    static const char *const urls[] = {
        "file:///a",    "http:/a",        "http://",     "http:///a",          "http://a@b",
        "http://a:1@b", "http://a\\@b",   "http://a/ b", "http://2130706433/", "http://0x7f.1/",
        "http://%61/",  "http://a:65536", "http://[::1", "http://[1.2.3.4]",   "http://a/\x1b[m"};
    struct web_address address;
    struct error error;

    for (size_t i = 0; i < ARRAY_LEN(urls); i++)
        cr_expect_not(web_address_parse(urls[i], &address, &error), "%s", urls[i]);
}
