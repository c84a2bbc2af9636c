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

Test(credential, a_refresh_passes_both_ways)
{
    expect(GOOD, FRESH, BOTH);
    expect(GOOD, FRESH "\n", BOTH);
    expect(GOOD, LOGIN("\"access\":\"b\",\"refreshToken\":\"r2\",\"plan\":null"), BOTH);
    expect("{\"key\":\"k\",\"servers\":{\"one\":{\"refreshToken\":\"r\"}}}", "{\"key\":\"l\"}",
           BOTH);
}

Test(credential, a_good_one_replaces_none_or_a_broken_one)
{
    expect("", GOOD, BOTH);
    expect("{}", GOOD, BOTH);
    expect("{\"oauth\":", GOOD, BOTH);
    expect(LOGIN("\"access\":\"\",\"refreshToken\":\"\",\"plan\":\"pro\""), GOOD, BOTH);
}

Test(credential, nothing_broken_or_emptied_replaces_a_good_one)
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

Test(credential, only_the_host_may_change_the_shape)
{
    expect(GOOD, "{\"key\":\"k\"}", INWARD);
    expect(GOOD, LOGIN("\"access\":\"b\""), INWARD);
    expect("aa:bb", GOOD, INWARD);
}

Test(credential, another_format_replaces_only_its_like)
{
    struct text binary = view("aa\0bb", 5);

    expect("aa:bb", "cc:dd", BOTH);
    expect("aa:bb", "\n", NEITHER);
    expect("", "cc:dd", INWARD);
    cr_expect_eq(login_check_form(&binary), LOGIN_CHECK_BROKEN);
}

Test(credential, whatever_leaves_a_box_still_has_a_refresh_token)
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
