/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/yaml.h"

/* `wanted` has "KEY=VALUE;" for each scalar that is not empty, with ">" between keys. */
static void expect(const char *yaml, const char *wanted)
{
    autosettings settings list = {0};
    autotext struct text found = {0};

    yaml_parse(yaml, &list);
    vec_each (setting, &list)
        if (*setting->value)
            text_printf(&found, "%s=%s;", setting->key, setting->value);
    for (char *at = found.data; at && (at = strchr(at, *YAML_JOINT));)
        *at = '>';
    cr_expect_str_eq(text_string(&found), wanted);
}

Test(yaml, blocks)
{
    expect("\xef\xbb\xbf# a\r\n---\r\na:\r\n  b: 1 # c\r\n\r\n  d:\r\n    e: f#g\r\nh: i",
           "a>b=1;a>d>e=f#g;h=i;");
    expect("https://a.example:1/:\n  '@b': \"c\\\"d\"\n  e: 'f''g'\n",
           "https://a.example:1/>@b=c\"d;https://a.example:1/>e=f'g;");
    expect("a: >-\n  b\nc:\n  &x d\n", "a=b;c=d;");
}

Test(yaml, sequences)
{
    expect("a:\n- b\n- c: d\n  e: f\ng:\n  - h\n", "a>-=b;a>->c=d;a>->e=f;g>-=h;");
}

Test(yaml, flow_and_json)
{
    expect("a: {b: [1, 'c'], # d\n  e: https://f}\ng: h", "a>b>-=1;a>b>-=c;a>e=https://f;g=h;");
    expect("{\"a\":{\"b\":\"c\"},\"d\":true}", "a>b=c;d=true;");
}

Test(yaml, a_bad_line_loses_no_other)
{
    expect("a: [[[[[[[[[[[[[[[[[[[[1\nb: \"c\nd: e\n", "b=c;d=e;");
}
