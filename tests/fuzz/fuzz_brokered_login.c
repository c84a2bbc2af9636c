/* SPDX-License-Identifier: MIT */
/*
 * A real login, the box's login and a token reply, with a NUL between them. The box's copy has a
 * placeholder for every token, and is never taken for a sign-in. No placeholder is ever adopted.
 */
#include <string.h>

#include "scanner/login/actions.h"
#include "tests/fuzz/fuzz.h"

#define autooutcome __attribute__((cleanup(login_outcome_free)))

static void require_masked(const struct login_node *node, void *layout)
{
    require(!login_layout_is_token(layout, node) ||
            strstr(json_string_value(node->value), LOGIN_MARK));
}

static void check_mask(struct login_layout *layout, struct text real)
{
    autooutcome struct login_outcome masked = {0};
    autooutcome struct login_outcome adopted = {0};

    login_mask(layout, &(struct login_task){.real = real}, &masked);
    json_auto_t *copy = login_layout_parse(&masked.result.contents);
    login_layout_walk((struct login_node){.name = "", .value = copy}, require_masked, layout);
    login_adopt(layout, &(struct login_task){.real = real, .boxed = masked.result.contents},
                &adopted);
    require(adopted.result.contents.length == 0);
}

static void require_real(const struct login_node *node, void *context)
{
    (void)context;
    require(!strstr(json_string_value(node->value) ?: "", LOGIN_MARK) ||
            json_equal(node->value, node->twin));
}

static struct text take_text(struct reader *input)
{
    char *string = fuzz_take_string(input, '\0');

    return (struct text){string, strlen(string), strlen(string) + 1};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct login_rule rules[] = {{LOGIN_RULE_TOKEN, "*key", NULL},
                                 {LOGIN_RULE_TOKEN, "a.access", "{url},x.{u.v}"}};
    struct login_oauth oauth = {"{url}/t", "a", {"access", "refresh", "id", "scopes", "at", "/on"}};
    struct login_layout layout = {{rules, ARRAY_LEN(rules)}, {&oauth, 1}, .file = "f"};
    struct reader input = reader_over(data, size);
    autotext struct text real = take_text(&input);
    autotext struct text boxed = take_text(&input);
    autotext struct text reply = take_text(&input);
    autooutcome struct login_outcome stored = {0};
    autooutcome struct login_outcome adopted = {0};
    struct error error;

    check_mask(&layout, real);
    if (login_store(&layout,
                    &(struct login_task){.real = real, .given = reply, .entry = "a", .spent = "r"},
                    &stored, &error))
        check_mask(&layout, stored.result.contents);
    login_adopt(&layout, &(struct login_task){.real = real, .boxed = boxed}, &adopted);
    json_auto_t *before = login_layout_parse(&real);
    json_auto_t *after = login_layout_parse(&adopted.result.contents);
    login_layout_walk((struct login_node){"", after, NULL, before}, require_real, NULL);
    return 0;
}
