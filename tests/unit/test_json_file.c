/* The JSON files that are copied into a home. */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/json_file.h"

static bool is_truncated(const char *json, size_t length)
{
    return json_file_is_truncated(&(struct text){(char *)json, length, 0});
}

Test(json_file, every_prefix_of_a_document_is_truncated)
{
    const char *json =
        "{\"a\": [true, -1.5e3, {}],\n \"b\": \"x]\\\"\\u00e9\xf0\x9f\x98\x80\", \"c\":null}";

    for (size_t length = 0; length < strlen(json); length++)
        cr_expect(is_truncated(json, length), "%.*s", (int)length, json);
    cr_expect(!is_truncated(json, strlen(json)));
}

Test(json_file, other_faults_are_left_to_the_agent)
{
    static const char *const texts[] = {"// mine\n{}", "{\"a\":1,}", "{\"a\":1,}\n", "{} // mine"};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        cr_expect(!is_truncated(texts[i], strlen(texts[i])), "%s", texts[i]);
}

Test(json_file, only_missing_fields_are_added)
{
    char json[] = "{\"a\":1}";
    struct text contents = {json, strlen(json), 0};
    autotext struct text merged = {0};

    cr_expect(!json_file_merge(&contents, "{", &merged));
    cr_expect(json_file_merge(&contents, "{\"a\":{\"b\":2}}", &merged));
    cr_expect_eq(merged.length, 0);
    cr_expect(json_file_merge(&contents, "{\"a\":2,\"b\":3}", &merged));
    cr_expect_str_eq(merged.data, "{\n  \"a\": 1,\n  \"b\": 3\n}\n");
}
