/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/git/git_ignore.h"
#include "formats/tokens.h"
#include "plan/mask_edit.h"

/* Each token as "NAME=VALUE", with "@SITE", and "!" if no header can carry it. */
static void expect(enum token_syntax syntax, const char *file, const char *wanted)
{
    static const struct token_pattern patterns[] = {
        {"sk_", false, 8}, {"SG.", false, 8}, {"ASIA", false, 8}, {"SIGNING", true, 8}};
    autotext struct text got = {0};
    tokens found = {0};

    cr_assert(tokens_find(file, strlen(file), syntax, patterns, ARRAY_LEN(patterns), &found));
    vec_each (token, &found)
        text_printf(&got, "%s%s=%.*s%s%s%s", got.length ? " " : "", token->name,
                    (int)(token->end - token->start), file + token->start, token->site ? "@" : "",
                    token->site ?: "", token->not_in_header ? "!" : "");
    tokens_free(&found);
    cr_expect_str_eq(text_string(&got), wanted, "%s\ngave %s", file, text_string(&got));
}

Test(tokens, shapes_are_found_however_a_line_is_typed)
{
    static const char *const files[] = {
        "A=sk_12345678",
        "\357\273\277A=sk_12345678\r\n",
        "export A = 'sk_12345678' # live\n",
        "# A=\"sk_12345678\".\n",
        "A=${B:-sk_12345678}\n",
        "A=https://me:sk_12345678@a.example/\n",
        "A: sk_12345678\n",
    };

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        expect(TOKENS_BY_SHAPE, files[i], "A=sk_12345678");
    expect(TOKENS_BY_SHAPE, "A=SG.abcd.efgh.\nSIGNING=\"ab/cd+ef==\"",
           "A=SG.abcd.efgh SIGNING=ab/cd+ef==");
}

Test(tokens, a_body_in_base64_is_taken_whole)
{
    expect(TOKENS_BY_SHAPE,
           "A=sk_A1+b/cdefgh=\r\nB='sk_A1bcdefgh/ij'\nC=sk_12345678/path/to\nD=sk_data/of/tests",
           "A=sk_A1+b/cdefgh= B=sk_A1bcdefgh/ij C=sk_12345678");
}

Test(tokens, a_constant_is_no_key)
{
    expect(TOKENS_BY_SHAPE, "ASIA_SOUTH_URL=ASIA_SOUTH_EAST_1\nA=ASIAABCDEFGH", "A=ASIAABCDEFGH");
}

Test(tokens, other_values_of_a_project_are_left)
{
    expect(TOKENS_BY_SHAPE,
           "A=task_12345678\nB=sk_short\nPASSWORD=hunter2hunter2\n"
           "MY_SIGNING=12345678\nSIGNING=${OTHER_ONE}\n",
           "");
}

Test(tokens, a_server_gets_only_its_own_url)
{
    expect(TOKENS_SETTINGS,
           "{\"mcpServers\": { // it's a comment\n"
           "\"a\": {\"headers\": {\"Authorization\": \"Bearer first-one\", \"Accept\": "
           "\"text/plain\"},"
           " \"url\": \"https://a.example:8443/mcp\"},"
           "\"b\": {\"env\": {\"JIRA_URL\": \"https://b.example\", \"JIRA_TOKEN\": \"second-one\","
           " \"OTHER_KEY\": \"third-one\"}}}}",
           "Authorization=first-one@https://a.example:8443 JIRA_TOKEN=second-one@https://b.example "
           "OTHER_KEY=third-one");
    expect(
        TOKENS_SETTINGS,
        "[mcp_servers.a]\nurl = 'https://a.example'\nhttp_headers = { X-Api-Key = \"first-one\" }\n"
        "[mcp_servers.\"b.c\"]\nurl = \"https://b.example\"\n"
        "[mcp_servers.\"b.c\".http_headers]\nX-Other = \"sk_12345678\"\n",
        "X-Api-Key=first-one@https://a.example X-Other=sk_12345678@https://b.example");
}

Test(tokens, arguments_and_urls)
{
    expect(
        TOKENS_SETTINGS,
        "{\"args\": [\"https://a.example/sse\", \"--header\", \"Authorization: Bearer first-one\","
        " \"--api-key\", \"second-one\", \"--token=third-one\", \"some-package\"]}",
        "Authorization=first-one@https://a.example api-key=second-one@https://a.example "
        "token=third-one@https://a.example");
    expect(TOKENS_SETTINGS,
           "{\"url\": \"https://me:first-one@a.example/?x=12345678&api_key=second-one\"}",
           "url=first-one@https://a.example url=second-one@https://a.example!");
    expect(TOKENS_VARIABLES,
           "DB=postgres://me:first-one@db.example/x\nexport MY_KEY=second-one # note\r\n",
           "DB=first-one@db.example! MY_KEY=second-one");
}

Test(tokens, toml_as_people_type_it)
{
    expect(TOKENS_SETTINGS,
           "[servers.a]\r\nurl = 'https://a.example'\r\nenv.A_TOKEN = \"first-one\"\r\n"
           "note = \"\"\"\nit's [ a { note\n\"\"\"\nbearer_token = '''second-one'''\nempty = \"\"\n"
           "[ servers . b . env ]\nB_TOKEN = \"\"\"\nthird-one\"\"\"\n"
           "[servers]\nc.url = \"https://c.example\"\nc.env = { C_TOKEN = \"fourth-one\" }\n",
           "A_TOKEN=first-one@https://a.example bearer_token=second-one@https://a.example "
           "B_TOKEN=third-one C_TOKEN=fourth-one@https://c.example");
}

Test(tokens, a_value_with_blanks_is_one_token)
{
    expect(TOKENS_SETTINGS,
           "{\"headers\": {\"Cookie\": \"a=first; b=second\", \"Authorization\": \"Bearer $(cat a "
           "b)\"},"
           "\"env\": {\"APP_TOKEN\": \"abcd efgh ijkl\", \"DB_PASS\": \"correct horse\","
           "\"BYPASS\": \"localhost\", \"CREDENTIALS\": '{\"key\": 1}'}}",
           "Cookie=a=first; b=second APP_TOKEN=abcd efgh ijkl DB_PASS=correct horse! "
           "CREDENTIALS={\"key\": 1}");
}

Test(tokens, references_are_no_tokens)
{
    expect(TOKENS_SETTINGS,
           "{\"apiKey\": \"{env:MY_API_KEY}\", \"cacheKey\": \"12345678\", \"env_key\": "
           "\"MY_API_KEY\","
           "\"headers\": {\"Authorization\": \"Bearer ${MY_TOKEN}\", \"X-Key\": \"MY_API_KEY\"},"
           "\"env\": {\"SSH_KEY\": \"/home/me/.ssh/id\", \"MAX_TOKENS\": \"12345678\"}}",
           "");
}

Test(tokens, too_many_are_refused)
{
    struct token_pattern pattern = {"sk_", false, 8};
    autotext struct text file = {0};
    tokens found = {0};

    for (int i = 0; i <= TOKENS_MAX_FOUND; i++)
        text_add(&file, "sk_12345678 ");
    cr_expect(!tokens_find(file.data, file.length, TOKENS_BY_SHAPE, &pattern, 1, &found));
    tokens_free(&found);
    cr_expect(tokens_find(file.data, file.length - 12, TOKENS_BY_SHAPE, &pattern, 1, &found));
    tokens_free(&found);
}

Test(git_ignore, patterns_match_as_in_git)
{
    static const struct {
        const char *pattern;
        const char *path;
        bool is_folder;
        bool matches;
    } cases[] = {
        {"*.pem", "a/b/.k.pem", false, true}, {"/*.pem", "a/k.pem", false, false},
        {"/*.pem  ", "k.pem", false, true},   {"keys/", "a/keys", true, true},
        {"keys/", "a/keys", false, false},    {"a/*.pem", "b/a/k.pem", false, false},
        {"**/a/k", "a/k", false, true},       {"a/**/k", "a/b/c/k", false, true},
        {"a/**", "a", true, false},           {"a/**", "a/b", false, true},
        {"\\!k", "!k", false, true},          {"./k", "k", false, true},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct git_ignore pattern = git_ignore_parse(cases[i].pattern);

        cr_expect_eq(git_ignore_matches(&pattern, cases[i].path, cases[i].is_folder),
                     cases[i].matches, "%s and %s", cases[i].pattern, cases[i].path);
        free(pattern.glob);
    }
}

Test(mask_edit, a_merge_has_the_changes_of_both_sides)
{
    autotext struct text base = {0};
    autotext struct text ours = {0};
    autotext struct text theirs = {0};
    autotext struct text merged = {0};

    text_add(&base, "A=1\nB=1\nC=1");
    text_add(&ours, "A=2\nB=1\nC=1\nD=1\n");
    text_add(&theirs, "A=1\nB=2\nD=1\n");
    mask_edit_merge(&base, &ours, &theirs, &merged);
    cr_expect_str_eq(merged.data, "A=2\nD=1\nB=2\n");
}
