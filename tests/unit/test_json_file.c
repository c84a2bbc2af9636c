/* SPDX-License-Identifier: MIT */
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

static struct text text_of(const char *string)
{
    return (struct text){(char *)string, strlen(string), 0};
}

Test(json_file, each_side_keeps_its_changes)
{
    /* The box's file, the base, the host's file, and the result without its white space. */
    static const char *const cases[][4] = {
        {"{'a':1,'b':1}", "{'a':1}", "{'a':2}", "{'a':2,'b':1}"},
        {"{'a':2,'b':1}", "{'a':1,'b':1}", "{'a':1,'b':2}", "{'a':2,'b':2}"},
        {"{'a':2,'b':1}", "{'a':1}", "{'a':3}", "{'a':3,'b':1}"},
        {"{'a':2,'b':1}", "{'a':1}", "{}", "{'b':1}"},
        {"{'b':1}", "{'a':1}", "{'a':1,'c':1}", "{'b':1,'c':1}"},
        {"{'o':{'a':1}}", "{}", "{'o':{'b':1}}", "{'o':{'a':1,'b':1}}"},
        {"{'l':[1,2],'b':1}", "{'l':[1]}", "{'l':[3]}", "{'l':[3],'b':1}"},
        {"{'a':1,'b':1}", "", "{'a':2}", "{'a':2,'b':1}"},
        {"{'b':1}//box", "{}", "\xef\xbb\xbf/*host*/{'a':1}", "{'b':1,'a':1}"},
        {"{'a':1}", "{'a':1}", "{'a':2}//kept", "{'a':2}//kept"},
        {"broken", "{}", "{'a':1}", ""},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct text sides[3];
        autotext struct text merged = {0};
        autotext struct text compact = {0};

        for (size_t side = 0; side < ARRAY_LEN(sides); side++) {
            sides[side] = text_of(xstrdup(cases[i][side]));
            for (char *at = sides[side].data; (at = strchr(at, '\''));)
                *at = '"';
        }
        cr_expect(json_file_update(&sides[0], &sides[1], &sides[2], &merged));
        for (const char *at = text_string(&merged); *at; at++)
            if (!strchr(" \n", *at))
                text_add_bytes(&compact, *at == '"' ? "'" : at, 1);
        cr_expect_str_eq(text_string(&compact), cases[i][3]);
        cr_expect(merged.length == 0 || !json_file_update(&merged, &sides[1], &sides[2], &compact));
        for (size_t side = 0; side < ARRAY_LEN(sides); side++)
            text_free(&sides[side]);
    }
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
