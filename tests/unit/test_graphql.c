/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "formats/net/graphql.h"

static void expect_all(enum graphql_kind kind, const char *const *documents)
{
    for (; *documents; documents++)
        cr_expect_eq(graphql_classify(*documents, strlen(*documents)).kind, kind, "%s", *documents);
}

#define EXPECT(kind, ...) expect_all(kind, (const char *const[]){__VA_ARGS__, NULL})

Test(graphql, queries_may_mention_mutations)
{
    EXPECT(GRAPHQL_QUERIES, "{a}", "\xef\xbb\xbf query{a},", "query mutation { mutation }",
           "# mutation {\r\n{a} # }", "{a(b: \"} mutation { \\\" \\\\\", c: \"\")}",
           "{a(b: \"\"\"\n} \\\"\"\" \"mutation\" { \"\"\", c: \"\"\"\"\"\")}",
           "fragment mutation on A {a} query B($c: [D!] = [{e: -1.5e+3}]) @f(g: {}) {...mutation}",
           "query A {a} query B {b(c: \"\xc3\xa9\")}");
}

Test(graphql, a_mutation_is_found_wherever_it_stands)
{
    EXPECT(GRAPHQL_MUTATION, "mutation{a}", "# query\n mutation { a }", ",\tmutation query {a}",
           "query A {a} mutation B {b}", "{a(b: \"#\")} mutation {b}", "{a # \"\n} mutation {b}",
           "{a(b: \"\\\\\")} mutation {b(c: \"\")}", "{a(b: \"\"\"\\ \"\"\")}mutation{b}",
           "fragment A on B {a} mutation($a: B = {}) {...A}");
    EXPECT(GRAPHQL_SUBSCRIPTION, "subscription {a}", "{a} subscription {a}");
}

Test(graphql, the_mutation_is_named)
{
    static const char text[] = "{a} mutation B($c: D = {e: 1}) {addStar(f: $c) {g}}";

    cr_expect_str_eq(graphql_classify(text, strlen(text)).field, "addStar");
}

Test(graphql, what_servers_could_read_differently_is_malformed)
{
    EXPECT(GRAPHQL_MALFORMED, "", "# a", "fragment A on B {a}", "{a", "{a}}", "{a(]}", "Query {a}",
           "type A {a: B}", "\"a\" query {a}", "{a} #\r{b}", "{a(b: \"\n\")}", "{a(b: 'c')}",
           "{a(b: \"c\"\"\")}", "{a(b: \"\"\"c\"\"\"\")}", "{a(b: \"\"\"\\\\\"\"\" \"\"\")}",
           "{a}\xc2\xa0{b}");
    cr_expect_eq(graphql_classify("{a}\0{b}", 7).kind, GRAPHQL_MALFORMED);
}

Test(graphql, depth_is_bounded)
{
    char text[2 * (GRAPHQL_MAX_DEPTH + 1)];

    memset(text, '{', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, '}', sizeof(text) / 2);
    cr_expect_eq(graphql_classify(text + 1, sizeof(text) - 2).kind, GRAPHQL_QUERIES);
    cr_expect_eq(graphql_classify(text, sizeof(text)).kind, GRAPHQL_MALFORMED);
}
