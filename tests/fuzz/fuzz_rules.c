/* SPDX-License-Identifier: MIT */
/* Lists of rules. A rule's canonical text reads back as itself, and a denial always wins. */
#include "tests/fuzz/fuzz.h"

static void check_rule(const struct rule *rule, const char *path)
{
    struct destination to = {rule->name, rule->network, rule->ports.items[0].first};
    struct rule_request request = {"GET", path, path};
    struct ruleset set = {0};

    fuzz_add_rules(&set, RULE_ALLOW, rule->text);
    require(set.rules.count == 1 && string_equal(set.rules.items[0]->text, rule->text));
    ruleset_decide(&set, to);
    rule_covers_request(rule, &request);
    fuzz_add_rules(&set, RULE_DENY, rule->text);
    require(!ruleset_decide_request(&set, to, &request).allowed);
    ruleset_free(&set);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    autofree char *list = fuzz_take_string(&input, '\0');
    autofree char *path = fuzz_take_string(&input, '\0');
    strings texts = {0};
    struct error error;

    rule_split(list, &texts, &error);
    vec_each (text, &texts) {
        error.what[0] = '\0';
        struct rule *rule = rule_parse(*text, RULE_ALLOW, &error);

        require(rule || error.what[0]);
        if (rule) {
            check_rule(rule, path);
            rule_free(rule);
        }
    }
    strings_free(&texts);
    return 0;
}
