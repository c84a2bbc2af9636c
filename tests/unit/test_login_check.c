/* SPDX-License-Identifier: MIT */
/* Which login files may replace which. tests/integration covers keeping them in step. */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/login_check.h"
#include "tests/unit/seeded.h"

#define LOGIN(fields) "{\"oauth\":{" fields "}}"
#define GOOD LOGIN("\"access\":\"a\",\"refreshToken\":\"r1\",\"plan\":\"pro\"")
#define FRESH LOGIN("\"access\":\"b\",\"refreshToken\":\"r2\",\"plan\":\"pro\"")

enum direction {
    NEITHER,
    INWARD,
    BOTH,
};

static struct text view(const char *string, size_t length)
{
    return (struct text){(char *)string, length, 0};
}

static void expect(const char *current, const char *next, enum direction direction)
{
    struct text old = view(current, strlen(current));
    struct text new = view(next, strlen(next));

    cr_expect_eq(login_check_may_replace(&old, &new, false), direction != NEITHER, "in: %s", next);
    cr_expect_eq(login_check_may_replace(&old, &new, true), direction == BOTH, "out: %s", next);
}

Test(login_check, a_refresh_passes_both_ways)
{
    expect(GOOD, FRESH, BOTH);
    expect(GOOD, FRESH "\n", BOTH);
    expect(GOOD, LOGIN("\"access\":\"b\",\"refreshToken\":\"r2\",\"plan\":null"), BOTH);
    expect("{\"key\":\"k\",\"servers\":{\"one\":{\"refreshToken\":\"r\"}}}", "{\"key\":\"l\"}",
           BOTH);
}

Test(login_check, a_good_one_replaces_none_or_a_broken_one)
{
    expect("", GOOD, BOTH);
    expect("{}", GOOD, BOTH);
    expect("{\"oauth\":", GOOD, BOTH);
    expect(LOGIN("\"access\":\"\",\"refreshToken\":\"\",\"plan\":\"pro\""), GOOD, BOTH);
}

Test(login_check, nothing_broken_or_emptied_replaces_a_good_one)
{
    static const char *const texts[] = {"",     " \n",   "{}",   "[]",
                                        "null", "\"a\"", "text", (LOGIN(""))};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        expect(GOOD, texts[i], NEITHER);
    expect(GOOD, FRESH FRESH, NEITHER);
    expect(GOOD, LOGIN("\"access\":\"\",\"refreshToken\":\"\",\"plan\":\"pro\""), NEITHER);
    for (size_t length = 0; length < strlen(FRESH); length++) {
        autofree char *part = xstrndup(FRESH, length);

        expect(GOOD, part, NEITHER);
    }
}

Test(login_check, only_the_host_may_change_the_shape)
{
    expect(GOOD, "{\"key\":\"k\"}", INWARD);
    expect(GOOD, LOGIN("\"access\":\"b\""), INWARD);
    expect("aa:bb", GOOD, INWARD);
}

Test(login_check, another_format_replaces_only_its_like)
{
    struct text binary = view("aa\0bb", 5);

    expect("aa:bb", "cc:dd", BOTH);
    expect("aa:bb", "\n", NEITHER);
    expect("", "cc:dd", INWARD);
    cr_expect_eq(login_check_form(&binary), LOGIN_CHECK_BROKEN);
}

Test(login_check, whatever_leaves_a_box_still_has_a_refresh_token)
{
    static const char *const fields[] = {
        "\"access\":\"b\",",
        "\"access\":\"\",",
        "\"refreshToken\":7,",
        "\"refreshToken\":\"\",",
        "\"plan\":{},",
        "\"x\":[\"y\"],",
        "}",
        "\"refreshToken\":\"new\",",
    };
    struct text good = view(GOOD, strlen(GOOD));
    unsigned accepted = 0;

    for (unsigned round = 0; round < 2000; round++) {
        autofree char *chosen = seeded_join(fields, ARRAY_LEN(fields), 4);
        autotext struct text next = {0};

        text_printf(&next, LOGIN("%s\"end\":0"), chosen);
        if (login_check_may_replace(&good, &next, true)) {
            cr_assert(strstr(next.data, "\"refreshToken\":\"new\""), "%s", next.data);
            accepted++;
        }
    }
    cr_assert_gt(accepted, 0);
}

static void expect_export(const char *current, const char *next, const char *withheld)
{
    char *patterns[] = {(char *)"*.type=remote", (char *)"*.url"};
    struct text old = view(current, strlen(current));
    struct text new = view(next, strlen(next));
    struct login_check_export export = login_check_export(&old, &new, &(strings){patterns, 2});

    cr_expect(string_equal(export.withheld.count ? export.withheld.items[0] : "", withheld), "%s",
              next);
    cr_expect_eq(string_equal(text_string(&export.contents), next), !*withheld, "%s", next);
    login_check_export_free(&export);
}

Test(login_check, a_pinned_field_is_not_added_changed_or_removed)
{
    const char *pinned = "{\"a\":{\"key\":\"k\",\"url\":\"u\"}}";

    expect_export(pinned, "{\"a\":{\"key\":\"l\",\"url\":\"u\"},\"b\":{\"type\":\"api\"}}", "");
    expect_export(pinned, "{\"a\":{\"key\":\"k\",\"url\":\"v\"}}", "a");
    expect_export(pinned, "{\"a\":{\"key\":\"k\"}}", "a");
    expect_export("", "{\"b\":{\"typ\\u0065\":\"remote\"}}", "b");
    expect_export("", "{\"b\":{\"type\":\"api\",\"type\":\"remote\"}}", "b");
}
