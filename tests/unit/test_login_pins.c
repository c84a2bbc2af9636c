/* Which fields of a login may not change on its way out of a box. */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/login_check.h"

static struct text view(const char *string, size_t length)
{
    return (struct text){(char *)string, length, 0};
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

Test(login_pins, a_pinned_field_is_not_added_changed_or_removed)
{
    const char *pinned = "{\"a\":{\"key\":\"k\",\"url\":\"u\"}}";

    expect_export(pinned, "{\"a\":{\"key\":\"l\",\"url\":\"u\"},\"b\":{\"type\":\"api\"}}", "");
    expect_export(pinned, "{\"a\":{\"key\":\"k\",\"url\":\"v\"}}", "a");
    expect_export(pinned, "{\"a\":{\"key\":\"k\"}}", "a");
    expect_export("", "{\"b\":{\"typ\\u0065\":\"remote\"}}", "b");
    expect_export("", "{\"b\":{\"type\":\"api\",\"type\":\"remote\"}}", "b");
}
