/* SPDX-License-Identifier: MIT */
#include <criterion/criterion.h>
#include <string.h>

#include "base/columns.h"
#include "cli/parser.h"
#include "tools/jsontext.h"
#include "tools/log/log_entry.h"

static const struct subcommand sample = {
    "sample", NULL, "help",
    (const struct parameter[]){
        {PARAMETER_OPTIONAL, offsetof(struct args, run), NULL, "RUN", "help", NULL},
        {PARAMETER_SWITCH, offsetof(struct args, force), "--force", NULL, "help", "-f"},
        {PARAMETER_VALUE, offsetof(struct args, key), "--key", "FILE", "help", NULL},
        {PARAMETER_REST, offsetof(struct args, rest), NULL, "[-- PATH...]", "help", NULL},
        {0}}};

/* Returns "RUN FORCE KEY REST...", with "-" for what is missing; or the error. */
static const char *parsed(const char *line)
{
    static struct text result;
    autofree char *copy = xstrdup(line);
    char *words[16] = {0};
    struct args args = {0};
    struct error error;
    size_t count = 0;

    for (char *rest = copy; rest;)
        words[count++] = strsep(&rest, " ");
    text_clear(&result);
    if (parser_parse(&sample, words, &args, &error))
        text_printf(&result, "%s %d %s", args.run ?: "-", args.force, args.key ?: "-");
    else
        text_add(&result, error.what);
    vec_each (word, &args.rest)
        text_printf(&result, " %s", *word);
    release_memory(&args.rest.items);
    return result.data;
}

Test(parser, flags_go_anywhere_before_the_dashes)
{
    cr_assert_str_eq(parsed("a -f --key k"), "a 1 k");
    cr_assert_str_eq(parsed("--key=k=1 --force a"), "a 1 k=1");
    cr_assert_str_eq(parsed("--key - a b"), "a 0 - b");
    cr_assert_str_eq(parsed("a -- --force -- b"), "a 0 - --force -- b");
}

Test(parser, the_dashes_skip_an_optional_operand)
{
    cr_assert_str_eq(parsed("-- a b"), "- 0 - a b");
}

Test(parser, a_flag_is_never_abbreviated_or_left_empty)
{
    cr_assert_str_eq(parsed("--forc"), "sample does not take \"--forc\"");
    cr_assert_str_eq(parsed("--keys=a"), "sample does not take \"--keys=a\"");
    cr_assert_str_eq(parsed("--key --force"), "--key needs a file");
    cr_assert_str_eq(parsed("--key="), "--key needs a file");
}

Test(columns, a_very_wide_cell_shifts_only_its_own_row)
{
    __attribute__((cleanup(strings_free))) strings lines = {0};
    struct columns table = {.widest_cell = 6};

    columns_row(&table, STYLE_BAD, "é", "one", NULL);
    columns_row(&table, STYLE_PLAIN, "a\n", "two");
    columns_row(&table, STYLE_PLAIN, "very wide", "three");
    columns_to_lines(&table, &lines);
    cr_assert_eq(lines.count, 3);
    cr_assert_str_eq(lines.items[0], "é      one");
    cr_assert_str_eq(lines.items[1], "a\\x0a  two");
    cr_assert_str_eq(lines.items[2], "very wide  three");
}

Test(jsontext, any_name_becomes_printable_ascii)
{
    json_t *list = json_pack("[oo]", jsontext_string("é\x7f\xff"), jsontext_string(NULL));
    autotext struct text out = {0};

    jsontext_add(&out, list, JSON_COMPACT);
    json_decref(list);
    cr_assert_str_eq(out.data, "[\"\\u00e9\\u007f\\\\xff\",null]");
}

Test(log_entry, scalars_become_text)
{
    static const char line[] =
        "{\"event\":\"exit\",\"n\":-9223372036854775808,\"t\":true,\"z\":null}";
    struct entry entry = {0};

    cr_assert(entry_parse(&entry, line, strlen(line)));
    cr_assert_str_eq(entry_get(&entry, "n"), "-9223372036854775808");
    cr_assert(entry_has(&entry, "t", "true"));
    cr_assert_null(entry_get(&entry, "z"));
    cr_assert_not(entry_parse(&entry, line, strlen(line) - 1));
    entry_free(&entry);
}
