/* SPDX-License-Identifier: MIT */
/* What a box's change to its git config does to the real file: the allowlist, and the merge. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "formats/git/git_config.h"
#include "formats/git/git_url.h"
#include "review/config/config_allow.h"
#include "tests/unit/seeded.h"

#define ORIGIN "[remote \"origin\"]\n\turl = https://forge.test/org/app.git\n"
#define NEW "[remote \"new\"]\nurl = "

static void add_record(const struct git_piece *piece, void *records)
{
    char host[HOSTNAME_SIZE];
    struct config_entry entry = {piece->heading ? ENTRY_HEADING : ENTRY_SETTING, piece->setting.key,
                                 piece->setting.value, .start = (uint32_t)piece->start,
                                 .end = (uint32_t)piece->end};

    if (entry.value && git_url_host(entry.value, host, &entry.port))
        entry.host = host;
    record_add(records, &config_entry_record, &entry);
}

static void parse(struct config_file *file, const char *text)
{
    size_t stopped;

    text_add(&file->bytes, text);
    cr_assert_eq(git_config_walk(text, strlen(text), add_record, &file->records, &stopped),
                 GIT_WALK_DONE, "%s", text);
    cr_assert(config_file_decode(file));
}

static const struct policy *allowing_forge(void)
{
    static const char *const rules[] = {"forge.test:22,443", "GET https://narrow.test/a"};
    static struct policy policy;
    struct error error;

    for (size_t i = policy.rules.rules.count; i < ARRAY_LEN(rules); i++) {
        struct rule *rule = rule_parse(rules[i], RULE_ALLOW, &error);
        cr_assert(rule && ruleset_add(&policy.rules, rule, &error));
    }
    return &policy;
}

/* How many keys are held if a box turns `before` into `after`. */
static size_t held(const char *before, const char *after, const char *held_earlier)
{
    autofile struct config_file real = {0};
    autofile struct config_file copy = {0};
    autofile struct config_file gitmodules = {0};
    size_t count = 0;

    parse(&real, before);
    parse(&copy, after);
    parse(&gitmodules, "[submodule \"a\"]\nurl = https://other.test/a\n"
                       "[submodule \"b\"]\nurl = ../b.git\n[submodule \"c\"]\nurl = ext::sh\n");
    config_changes changes = config_compare(&real, &copy, &real);
    cr_assert_gt(changes.count, 0, "%s", after);
    config_allow(&changes, &(struct config_facts){allowing_forge(), &real, &gitmodules,
                                                  .held = held_earlier});
    vec_each (change, &changes)
        count += change->fate != CONFIG_CARRIED;
    free(changes.items);
    return count;
}

Test(allowlist, additions)
{
    static const struct {
        const char *added;
        size_t held;
    } cases[] = {
        {"[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a", 0},
        {"[branch \"a\"]\nremote = .\nmerge = refs/heads/a\nmergeOptions = -s evil", 1},
        {"[branch \"a\"]\nremote = https://forge.test/x\nmerge = refs/heads/a", 2},
        {"[branch \"a\"]\nremote = origin\nmerge = +refs/heads/a:refs/heads/b", 2},
        {"[branch \"a\"]\npushRemote = nowhere\nrebase = interactive", 2},
        {NEW "https://forge.test/x\nfetch = +refs/heads/*:refs/remotes/new/*", 0},
        {NEW "git@forge.test:x.git\n[branch \"a\"]\nremote = new", 0},
        {NEW "https://other.test/x\n[branch \"a\"]\nremote = new", 2},
        {NEW "https://forge.test/x\nfetch = +refs/heads/*:refs/heads/*", 2},
        {NEW "https://forge.test/x\nuploadpack = evil\n[branch \"a\"]\nremote = new", 3},
        {NEW "https://forge.test/x\nurl = https://other.test/x", 1},
        {NEW "https://narrow.test/a", 1},
        {NEW "https://forge.test:8443/x", 1},
        {NEW "https://forge.test@other.test/x", 1},
        {NEW "https://me:token@forge.test/x", 1},
        {NEW "ssh://-oProxyCommand@forge.test/x", 1},
        {NEW "forge.test::x", 1},
        {NEW "forge.test://x", 1},
        {NEW "../local", 1},
        {"[remote \"https://a.test/b\"]\nurl = https://forge.test/x", 1},
        {"[remote \"origin\"]\nurl = https://forge.test/x", 1},
        {"[remote \"origin\"]\ntagOpt = --tags", 1},
        {"[submodule \"a\"]\nactive = true\nurl = https://other.test/a", 0},
        {"[submodule \"b\"]\nurl = https://forge.test/org/b.git\nupdate = merge", 0},
        {"[submodule \"a\"]\nactive = true\nurl = https://forge.test/a", 2},
        {"[submodule \"a\"]\nactive = true", 1},
        {"[submodule \"a\"]\nupdate = !evil", 1},
        {"[submodule \"c\"]\nurl = ext::sh", 1},
        {"[extensions]\nworktreeConfig = true", 1},
        {"[core]\nhooksPath = a\nworktree = b\nfsmonitor = c\n[include]\npath = d", 4},
        {"[pull]\nff = true|false\nrebase", 2},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *after = xasprintf(ORIGIN "%s\n", cases[i].added);

        cr_expect_eq(held(ORIGIN, after, ""), cases[i].held, "%s", cases[i].added);
    }
}

Test(allowlist, removals_renames_and_earlier_verdicts)
{
    cr_expect_eq(held("[branch \"a\"]\nremote = x\nmerge = y", "", ""), 0);
    cr_expect_eq(held("[branch \"a\"]\nremote = ../x", "[branch \"b\"]\nremote = ../x", ""), 0);
    cr_expect_eq(held(ORIGIN "[transfer]\nfsckObjects = true\n[core]\nworktree = a", "", ""), 3);
    cr_expect_eq(held("", "[pull]\nff = only", "\n+pull.ff = only\n"), 1);
    cr_expect_eq(held("", "[pull]\nff = true", "\n+pull.ff = only\n"), 0);
}

Test(allowlist, an_overwritten_or_flooded_file_is_held_whole)
{
    autotext struct text flood = {0};

    cr_expect_eq(held("[core]\nrepositoryformatversion = 0", "[pull]\nff = only", ""), 2);
    for (int i = 1; i <= 200; i++) {
        text_printf(&flood, "[branch \"%d\"]\ndescription = %01000d\n", i, 0);
        if (i % 100 == 0)
            cr_expect_eq(held("", flood.data, ""), i == 100 ? 0 : 200);
    }
}

static void add_random_config(struct text *out)
{
    static const char *const pieces[] = {
        "[a]\n",
        "[A \"x.\\\"y\"] ",
        "[b] # why\n",
        "\tk = 1\n",
        "k = \" ;\\n\"\r\n",
        "  L = a\\\n b\n",
        "m\n",
        "# comment\n",
        "k = 2 ; note\n",
        "\n",
        "l =\n",
        "m = \"\\t\\\\\"\n",
    };

    autofree char *rest = seeded_join(pieces, ARRAY_LEN(pieces), 12);

    text_printf(out, "[b]%s", rest);
}

static size_t comments_in(const char *text)
{
    size_t count = 0;

    for (; (text = strstr(text, "# comment")); text++)
        count++;
    return count;
}

Test(merge, gives_the_copys_settings_and_keeps_comments)
{
    for (int round = 0; round < 4000; round++) {
        autotext struct text before = {0};
        autotext struct text after = {0};
        autotext struct text written = {0};
        autofile struct config_file real = {0};
        autofile struct config_file copy = {0};
        autofile struct config_file merged = {0};
        enum config_form form = round % 2 ? CONFIG_EXACT : CONFIG_VIEW;

        add_random_config(&before);
        add_random_config(&after);
        parse(&real, before.data);
        parse(&copy, after.data);
        config_changes changes = config_compare(&real, &copy, &real);
        config_write(&written, &real, &changes, form);
        parse(&merged, text_string(&written));
        config_changes left = config_compare(&merged, &copy, &merged);
        cr_assert_eq(left.count, 0, "%s\n--\n%s\n--\n%s", before.data, after.data, written.data);
        cr_assert_eq(comments_in(text_string(&written)),
                     form == CONFIG_EXACT ? comments_in(before.data) : 0);
        if (form == CONFIG_EXACT && changes.count == 0)
            cr_assert_str_eq(written.data, before.data);
        free(changes.items);
    }
}
