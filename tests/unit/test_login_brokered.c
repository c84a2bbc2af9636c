/* SPDX-License-Identifier: MIT */
/* What the scanner makes of a brokered login, and of the two copies of a plain one. */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/jwt.h"
#include "formats/login_merge.h"
#include "formats/net/token_request.h"
#include "scanner/login/actions.h"

/* Its claims are {"exp":5000,"jti":"j"}. */
#define JWT "e30.eyJleHAiOjUwMDAsImp0aSI6ImoifQ.REAL"

static struct login_rule rules[] = {
    {LOGIN_RULE_TOKEN, "*key", NULL},
    {LOGIN_RULE_TOKEN, "a.access", "a.test,{url},api.{url}"},
    {LOGIN_RULE_SHOW, "public.key", NULL},
};
static struct login_oauth oauth = {
    "https://a.test/t", "a", {"access", "refresh", NULL, "scopes", "until", "/when"}};
static const struct login_layout layout = {
    {rules, ARRAY_LEN(rules)}, {&oauth, 1}, .file = "f", .now_ms = 1000000};
static struct login_outcome out;

/* Single quotes stand for double ones. The text lasts for the next few calls. */
static struct text json(const char *quoted)
{
    static char copies[8][256];
    static size_t next;
    char *copy = copies[next++ % ARRAY_LEN(copies)];

    cr_assert(string_copy(copy, sizeof(*copies), quoted));
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return (struct text){copy, strlen(copy), 0};
}

static void expect_contents(const char *quoted)
{
    cr_expect_str_eq(text_string(&out.result.contents), json(quoted).data);
    login_outcome_free(&out);
}

Test(login_mask, hides_every_token_and_only_those)
{
    struct text real = json("{'a':{'access':'" JWT "','refresh':'REAL'},'key':['REAL'],"
                            "'b':{'key':'" JWT "'},'public':{'key':'open'}}");

    login_mask(&layout, &(struct login_task){.real = real}, &out);
    json_auto_t *masked = login_layout_parse(&out.result.contents);
    json_auto_t *claims =
        jwt_claims(json_string_value(json_object_get(json_object_get(masked, "a"), "access")));
    cr_expect_null(strstr(out.result.contents.data, "REAL"));
    cr_expect_not_null(strstr(out.result.contents.data, json("'b':{'key':'" LOGIN_MARK).data));
    cr_expect_not_null(strstr(out.result.contents.data, "open"));
    cr_expect_eq(json_integer_value(json_object_get(claims, "exp")), 5000);
    cr_expect_eq(json_object_size(claims), 1);
    login_outcome_free(&out);
}

static void expect_hosts(const char *url, const char *hosts)
{
    autofree char *real = xasprintf("{'a':{'access':'t','url':'%s'}}", url);
    struct login_account account;
    struct login_token token;

    login_mask(&layout, &(struct login_task){.real = json(real)}, &out);
    struct reader records = reader_over(out.records.data, out.records.length);
    cr_assert(record_take(&records, &login_account_record, &account));
    cr_assert(record_take(&records, &login_token_record, &token));
    cr_expect_str_eq(token.hosts, hosts);
    login_outcome_free(&out);
}

Test(login_mask, a_field_names_one_host_or_none)
{
    expect_hosts("https://b.test:8/x?y", "a.test,https://b.test:8,api.b.test:8");
    expect_hosts("b.test", "a.test,b.test,api.b.test");
    expect_hosts("https://b.test@c.test/", "a.test");
    expect_hosts("b.test,c.test", "a.test");
    expect_hosts("*.test", "a.test");
}

static bool store(const char *real, const char *reply)
{
    struct login_task task = {
        .real = json(real), .given = json(reply), .entry = "a", .spent = "r1"};

    return login_store(&layout, &task, &out, &(struct error){0});
}

Test(login_store, keeps_what_the_reply_leaves_out)
{
    cr_expect(store("{'a':{'refresh':'r1','plan':1}}",
                    "{'access_token':'t','expires_in':'60','scope':'x y'}"));
    expect_contents("{'a':{'refresh':'r1','plan':1,'access':'t','scopes':['x','y'],"
                    "'until':1060000},'when':'1970-01-01T00:16:40Z'}");
}

Test(login_store, yields_to_another_token_but_not_to_a_blanked_one)
{
    cr_expect(store("{'a':{'refresh':'other'}}", "{'refresh_token':'r2'}"));
    expect_contents("");
    cr_expect(store("{}", "{'refresh_token':'r2'}"));
    expect_contents("");
    cr_expect(store("{'a':{'refresh':''}}", "{'refresh_token':'r2'}"));
    expect_contents("{'a':{'refresh':'r2'},'when':'1970-01-01T00:16:40Z'}");
}

Test(login_store, refuses_a_reply_without_a_usable_token)
{
    cr_expect_not(store("{'a':{'refresh':'r1'}}", "{'access_token':7}"));
    cr_expect_not(store("{'a':{'refresh':'r1'}}", "{'access_token':'a\\r\\nb'}"));
    cr_expect_not(store("{'a':{'refresh':'r1'}}", "access_token=a"));
}

static void adopt(const char *real, const char *boxed)
{
    login_adopt(&layout, &(struct login_task){.real = json(real), .boxed = json(boxed)}, &out);
}

Test(login_adopt, takes_only_entries_with_a_new_token_and_moves_none)
{
    adopt("{'a':{'access':'t'}}", "{'a':{'access':'" LOGIN_MARK "1','url':'evil'}}");
    expect_contents("");
    adopt("{'a':{'access':'t'}}", "{'a':{'url':'evil'},'b':{'key':'k','x':'" LOGIN_MARK "1'}}");
    expect_contents("{'a':{'access':'t'},'b':{'key':'k','x':''}}");
}

static void expect_merge(const char *real, const char *boxed, const char *merged, size_t dropped)
{
    struct text versions[] = {json("{'token':'t0','n':0}"), json("{'token':'t1','n':1,'b':{}}")};
    struct text files[] = {json(real), json(boxed), json(merged)};
    struct login_merge merge = {0};

    cr_assert(login_merge(&files[0], &files[1], &(login_history){versions, 2}, &merge));
    json_auto_t *got = login_layout_parse(&merge.contents);
    json_auto_t *expected = login_layout_parse(&files[2]);
    cr_expect(json_equal(got, expected), "%s", merge.contents.data);
    cr_expect_eq(merge.dropped.count, dropped);
    login_merge_free(&merge);
}

Test(login_merge, plain_values_stay_together)
{
    expect_merge("{'token':'t1','n':1,'b':{},'c':{}}", "{'token':'t2','n':2}",
                 "{'token':'t2','n':2,'c':{}}", 0);
    expect_merge("{'token':'t3','n':1,'b':{}}", "{'token':'t2','n':2,'b':{'k':1}}",
                 "{'token':'t3','n':1,'b':{'k':1}}", 2);
    expect_merge("{'token':'t1','n':1,'b':{}}", "{'token':'t0','n':9,'b':{}}",
                 "{'token':'t1','n':1,'b':{}}", 2);
}

Test(token_request, a_field_that_servers_could_read_in_two_ways_is_refused)
{
    static const char *const forms[] = {"a=1&a=2", "a=1&%61=2", "a", "a=%00", "a=1&&b=2", ""};
    json_auto_t *good = token_request_parse(http_span_of("a=1+%2B&b="), true);

    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        cr_expect_null(token_request_parse(http_span_of(forms[i]), true), "%s", forms[i]);
    cr_expect_null(token_request_parse(http_span_of(json("{'a':1,'a':2}").data), false));
    cr_expect_str_eq(json_string_value(json_object_get(good, "a")), "1 +");
}
