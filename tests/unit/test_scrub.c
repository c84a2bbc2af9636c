/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "registry/scrub.h"

#define GONE SCRUB_WITHHELD

static char *expand(const char *value)
{
    return xstrdup(string_equal(value, "${SET}")     ? "real-token"
                   : string_equal(value, "${UNSET}") ? ""
                                                     : value);
}

static struct scrub scrub = {.expand = expand};

static void prepare(void)
{
    settings_add(&scrub.known, "real-token", "P1");
    settings_add(&scrub.known, "dev", "P2");
    settings_add(&scrub.known, "a&b\"c/", "P3");
}

static void clear(void)
{
    settings_free(&scrub.known);
    strings_free(&scrub.withheld);
}

TestSuite(scrub, .init = prepare, .fini = clear);

static void expect(const char *file, const char *wanted)
{
    autotext struct text out = {0};

    scrub_file(&scrub, file, &out);
    cr_expect_str_eq(text_string(&out), wanted ?: file);
}

Test(scrub, settings_stay_as_they_are_written)
{
    expect("\xef\xbb\xbfignore-scripts = true\r\nalways-auth=true\r\nauth-type=web\r\nx[]='a # b'",
           NULL);
    expect("@auth:registry=https://a.example/feed@Local/\n//auth:8080/:username=dev\n", NULL);
    expect("a = [\"cargo:token\", \"b\"]\nauth = { url = \"https://a.example:1/@b\" }\n", NULL);
    expect("npmScopes:\n  auth:\n    npmAlwaysAuth: true\nurl: ssh://git@a.example/b\n", NULL);
    cr_expect(!scrub.replaced && scrub.withheld.count == 0);
}

Test(scrub, a_credential_is_replaced_in_every_grammar)
{
    expect("//a/:_authToken=real-token\r\n", "//a/:_authToken=P1\r\n");
    expect("username=dev\npassword = dev ; x", "username=dev\npassword = P2 ; x");
    expect("a = { token = 'dev', b = 1 }", "a = { token = 'P2', b = 1 }");
    expect("a: {npmAuthToken: dev, b: 1}", "a: {npmAuthToken: P2, b: 1}");
    expect("\"//a/:_authToken\" \"dev\"\n", "\"//a/:_authToken\" \"P2\"\n");
    expect("{\"authToken\":\"a&b\\\"c/\",\"key\":\"dev\"}",
           "{\"authToken\":\"P3\",\"key\":\"P2\"}");
    expect("token = \"\"\"\ndev\"\"\"\na = 1", "token = \"\"\"\nP2\"\"\"\na = 1");
    expect("<a><password>\n a&amp;b&quot;c/ </password></a>", "<a><password>\n P3 </password></a>");
    expect("<password><![CDATA[dev]]></password>", "<password><![CDATA[P2]]></password>");
    expect("header: >-\n  Bearer real-token\n", "header: >-\n  Bearer P1\n");
    cr_expect(scrub.replaced && scrub.withheld.count == 0);
}

Test(scrub, logins_in_urls)
{
    expect("a=https://dev:a%26b%22c%2F@h/", "a=https://dev:P3@h/");
    expect("a=https://real-token@h/", "a=https://P1@h/");
    expect("a=https://h:8080,https://u:dev@i", "a=https://h:8080,https://u:P2@i");
    expect("a=https://u:lacks/escapes@h/", "a=https://u:" GONE "@h/");
}

Test(scrub, what_is_not_brokered_is_withheld)
{
    expect("_auth=other\n# old: abc\n; def\na=1 # ghi\n", "_auth=" GONE "\n\n\na=1 \n");
    expect("<a><!-- abc\n --><passphrase>{x}</passphrase></a>",
           "<a><passphrase>" GONE "</passphrase></a>");
    cr_expect(strings_contain(&scrub.withheld, "_auth") && scrub.withheld.count == 2);
}

Test(scrub, a_reference_to_a_variable_is_no_credential_in_the_file)
{
    expect("token=${SET}\npassword=${UNSET}", "token=P1\npassword=${UNSET}");
    cr_expect(!scrub.replaced);
}

Test(scrub, variables)
{
    static const char *const cases[][3] = {
        {"A_TOKEN", "other", GONE},
        {"A", "real-token", "P1"},
        {"A", "https://u:dev@h #b", "https://u:P2@h #b"},
        {"A_AUTH", "true", "true"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *value = scrub_variable(&scrub, cases[i][0], cases[i][1]);

        cr_expect_str_eq(value, cases[i][2]);
    }
}
