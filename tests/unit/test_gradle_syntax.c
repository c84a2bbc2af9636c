/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>

#include "registry/gradle_syntax.h"

static settings names;
static struct gradle_script script = {.names = &names};

static void finish(void)
{
    gradle_syntax_free(&script);
    settings_free(&names);
}

TestSuite(gradle_syntax, .fini = finish);

static char *blank_secrets(const char *string, void *context)
{
    (void)context;
    return strings_contain(&script.secrets, string) ? xstrdup("X") : NULL;
}

static void expect_rewritten(const char *text, const char *expected)
{
    autotext struct text out = {0};

    gradle_syntax_read(text, &script);
    gradle_syntax_rewrite(text, blank_secrets, NULL, &out);
    cr_expect_str_eq(out.data, expected);
}

Test(gradle_syntax, each_login_goes_to_its_own_repository)
{
    settings_add(&names, "env B", "from-b");
    settings_add(&names, "cPassword", "from-c");
    gradle_syntax_read("repositories {\r\n"
                       " maven { credentials { password 'from-a' }; url 'https://a/' }\r\n"
                       " maven('https://b/') { credentials.password = System.getenv('B') }\r\n"
                       " maven { name = 'c'\n setUrl('https://c/') }\n"
                       " maven(url = \"https://d/\")\n"
                       " // maven { url 'https://old/' }\n"
                       "}\nscan { url = 'https://other/'; token = 'unrelated' }",
                       &script);
    cr_expect_eq(script.repositories.count, 4);
    cr_expect_eq(script.logins.count, 3);
    cr_expect_str_eq(settings_get(&script.logins, "https://a/"), "from-a");
    cr_expect_str_eq(settings_get(&script.logins, "https://b/"), "from-b");
    cr_expect_str_eq(settings_get(&script.logins, "https://c/"), "from-c");
    cr_expect(strings_contain(&script.variables, "B"));
}

Test(gradle_syntax, values_are_followed_through_names_and_strings)
{
    settings_add(&names, "team.token", "abc");
    gradle_syntax_read("val base: String = \"https://a\"\n"
                       "val mine =\n  System.getenv(\"UNSET\") ?: findProperty(\"team.token\")\n"
                       "maven { url = uri(\"${base}/x/$unknown\")\n"
                       "  credentials(HttpHeaderCredentials::class) { value = \"Bearer $mine\" } }",
                       &script);
    cr_expect_str_eq(settings_get(&script.logins, "https://a/x/$"), "abc");
    cr_expect_not(strings_contain(&script.secrets, "Bearer $mine"));
}

Test(gradle_syntax, a_rewrite_changes_only_credentials_and_comments)
{
    expect_rewritten(
        "def pass = 'a\\'b' /* c */\nuser = \"d\" // e\npassword getenv('F') ?: '''g'''",
        "def pass = 'X'  \nuser = \"d\"  \npassword getenv('F') ?: '''X'''");
    expect_rewritten("login(user: 'h', password: 'i')\nSystem.setProperty('j.password', 'k')",
                     "login(user: 'h', password: 'X')\nSystem.setProperty('j.password', 'X')");
}

Test(gradle_syntax, a_name_that_serves_as_a_password_is_a_credential)
{
    expect_rewritten("def mine = 'a'\nmaven { url 'https://b'; credentials { password mine } }",
                     "def mine = 'X'\nmaven { url 'https://b'; credentials { password mine } }");
}

Test(gradle_syntax, which_properties_are_credentials)
{
    cr_expect(gradle_syntax_is_secret("nexusPwd", "a"));
    cr_expect(gradle_syntax_is_secret("maps", "a1b2c3d4e5f6a7b8c9d0e1f2"));
    cr_expect_not(gradle_syntax_is_secret("useToken", "true"));
    cr_expect_not(gradle_syntax_is_secret("flavour", "production-europe-west-1"));
}
