/* SPDX-License-Identifier: MIT */
/* Policy files and arguments, from text to the struct. tests/integration covers the layers. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/policy_syntax.h"
#include "host/places.h"
#include "policy/apply.h"
#include "policy/options.h"
#include "policy/secret.h"
#include "policy/source.h"
#include "tests/unit/seeded.h"

static struct policy policy;
static struct error error;

static void set_places(void)
{
    setenv("HOME", "/home/me", 1);
    setenv("SET", "/opt/set", 1);
    unsetenv("UNSET");
    unsetenv("XDG_CONFIG_HOME");
    policy.workspace = xstrdup("/src/project");
    policy.folder = xstrdup("/src/project/sub");
}

TestSuite(policy, .init = set_places);

static bool apply_all(lines list)
{
    bool applied = true;

    vec_each (line, &list)
        applied = applied && policy_apply(&policy, *line, &error);
    free(list.items);
    return applied;
}

static bool apply(const char *file)
{
    autotext struct text contents = {0};
    lines list = {0};

    text_add(&contents, file);
    return source_parse(&contents, "p.conf", LAYER_FILE, &list, &error) && apply_all(list);
}

/* The file's lines as "NUMBER key=value;", or NULL. */
static char *read_lines(const char *bytes, size_t length)
{
    __attribute__((cleanup(syntax_free))) syntax_lines parsed = {0};
    struct text result = {0};
    unsigned failed_line;

    if (!syntax_parse(bytes, length, &parsed, &failed_line, &error))
        return NULL;
    vec_each (line, &parsed)
        text_printf(&result, "%u %s=%s;", line->number, line->key, line->value);
    return text_take(&result);
}

Test(syntax, how_a_line_is_typed_makes_no_difference)
{
    static const char *const starts[] = {"", "\xef\xbb\xbf", "\t", "  ", "\xc2\xa0"};
    static const char *const keys[] = {"allow-private", "--allow-private", "Allow_PRIVATE"};
    static const char *const joints[] = {"=", " = ", "\t=\t", " ", "\t", ": "};
    static const char *const values[] = {"a b", "\"a b\"", "'a b'", "\u201ca b\u201d"};
    static const char *const tails[] = {"", " \t", " # it's \"so\"", "\t#", " \\"};
    static const char *const endings[] = {"\n", "\r\n", "\r", "\r\r\n"};

    for (int round = 0; round < 3000; round++) {
        const char *ending = PICK(endings);
        autofree char *file =
            xasprintf("%s# c%s%s%s%s%s%s%s%s", PICK(starts), ending, ending, PICK(starts),
                      PICK(keys), PICK(joints), PICK(values), PICK(tails), round % 2 ? ending : "");
        autofree char *read = read_lines(file, strlen(file));

        cr_assert(string_equal(read, "3 allow-private=a b;"), "%s gave %s", file,
                  read ? read : error.what);
    }
}

Test(syntax, utf16_is_read_and_binary_is_refused)
{
    autofree char *little = read_lines("\xff\xfex\0=\0\xe9\0\x3d\xd8\x42\xde\r\0\n\0", 16);
    autofree char *big = read_lines("\xfe\xff\0x\0=\0y", 8);

    cr_assert_str_eq(little, "1 x=\xc3\xa9\xf0\x9f\x99\x82;");
    cr_assert_str_eq(big, "1 x=y;");
    cr_assert(!read_lines("x=y\0z", 5) && strstr(error.what, "NUL"));
}

Test(syntax, any_text_gives_lines_or_an_error)
{
    static const char *const pieces[] = {"k", "=", " ",  "\"", "'",    "#",    "\\",       "\n",
                                         ":", "-", "\r", "\t", "\xc2", "\xa0", "\xff\xfe", "\xd8"};

    for (int round = 0; round < 20000; round++) {
        autofree char *file = seeded_join(pieces, ARRAY_LEN(pieces), 10);

        error.what[0] = '\0';
        autofree char *read = read_lines(file, strlen(file));
        cr_assert(read ? !strpbrk(read, "\r\n") : *error.what != '\0');
    }
}

Test(policy, errors_name_the_file_the_line_and_the_fix)
{
    static const char *const cases[][2] = {
        {"\n\nalow = a.example", "p.conf:3: unknown key \"alow\" (did you mean \"allow\"?)"},
        {"a.example", "allow = a.example"},
        {"allow = # none", "p.conf:1: \"allow\" needs a value"},
        {"allow = a.example\r\ndeny = b:0", "p.conf:2: bad rule \"b:0\""},
        {"allow = @nothing", "unknown preset"},
        {"allow = @../base/system", "unknown preset"},
        {"ro = \"/a", "closing"},
        {"= x", "KEY = VALUE"},
        {"allow = a.example ; not b.example", "starts no comment"},
        {"help", "command line only"},
        {"offline = maybe", "yes or no"},
        {"bpf = on", "auto|require|off"},
        {"env = 1X=y", "variable's name"},
        {"hide = $UNSET/x", "not set"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect(!apply(cases[i][0]) && strstr(error.what, cases[i][1]), "%s gave %s", cases[i][0],
                  error.what);
}

Test(policy, later_lines_add_to_lists_and_override_single_values)
{
    cr_assert(apply("allow a.example#c\nquiet\nbpf off\nallow b.example,\u00a0c.example\n"
                    "offline = YES\nquiet = no\nbpf = Require\n"));
    cr_assert(policy.rules.rules.count == 3 && policy.offline && !policy.quiet);
    cr_assert_eq(policy.bpf, BPF_REQUIRE);
    cr_assert_str_eq(policy.rules.rules.items[2]->origin, "p.conf:4");
}

Test(policy, paths_start_at_the_home_a_variable_or_the_workspace)
{
    static const char *const cases[][2] = {
        {"ro = ~", "/home/me"},
        {"ro = ~/My Files/", "/home/me/My Files"},
        {"ro = ./data # comment", "/src/project/data"},
        {"ro = c#/it's", "/src/project/c#/it's"},
        {"ro = \"a # b\"", "/src/project/a # b"},
        {"ro = ${SET}/x", "/opt/set/x"},
        {"ro = $XDG_CONFIG_HOME/x", "/home/me/.config/x"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert(apply(cases[i][0]), "%s", error.what);
        cr_expect_str_eq(policy.paths.items[i].path, cases[i][1]);
    }
    autofree char *short_form = places_abbreviate("/home/me/x", policy.workspace);
    cr_assert_str_eq(short_form, "~/x");
}

Test(policy, a_variables_value_is_kept_whole_and_out_of_the_log)
{
    cr_assert(apply("env = TOKEN=\"a #b=c\"\nenv = LC_*, TZ"));
    cr_assert_eq(policy.variables.count, 3);
    cr_assert_str_eq(policy.variables.items[0].value, "a #b=c");
    cr_assert_null(policy.variables.items[1].value);
    autofree char *logged = policy_line_text(&policy.lines.items[0]);
    cr_assert_str_eq(logged, "env = TOKEN=...");
}

Test(policy, options_end_at_the_first_other_word)
{
    static char words[][12] = {"--ro=a", "--bpf", "off", "--quiet", "ls", "--offline"};
    char *argv[ARRAY_LEN(words) + 1] = {0};

    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        argv[i] = words[i];
    struct arguments arguments = policy_split_arguments(argv);
    cr_assert_eq(arguments.command, argv + 4);
    cr_assert_str_eq(policy_argument(&arguments, "bpf"), "off");
    cr_assert(apply_all(arguments.lines) && policy.quiet && !policy.offline);
    cr_assert_str_eq(policy.paths.items[0].path, "/src/project/sub/a");
}

Test(options, each_is_found_by_its_name_and_suggested_for_a_typo)
{
    for (const struct option_spec *option = options; option->name; option++) {
        autofree char *typo = xasprintf("%s9", option->name);

        cr_expect_eq(options_find(option->name), option, "%s is listed twice", option->name);
        cr_expect_str_eq(options_nearest(typo), option->name);
    }
}

Test(policy, the_older_names_of_keys_mean_the_same)
{
    static const char *const pairs[][2] = {{"copy", "mixed"},
                                           {"located-at", "moved"},
                                           {"write", "seed"},
                                           {"protect-if-exists", "guard"}};

    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        const struct option_spec *plain = options_find(pairs[i][0]);
        const struct option_spec *older = options_find(pairs[i][1]);

        cr_assert(plain && older, "%s", pairs[i][0]);
        cr_expect(plain->apply == older->apply && plain->detail == older->detail &&
                      plain->flags == older->flags,
                  "%s", pairs[i][0]);
    }
}

Test(policy, the_rule_of_the_highest_rank_sets_the_check)
{
    static const struct {
        const char *file;
        enum gateway_check check;
    } cases[] = {
        {"allow = a.test:81", GATEWAY_CHECK_NONE},
        {"allow = a.test:81, https://a.test:81", GATEWAY_CHECK_TLS},
        {"allow = http://a.test:81, https://a.test:81", GATEWAY_CHECK_HTTP},
        {"allow = https://a.test:81, tcp://a.test:81, http://a.test:81", GATEWAY_CHECK_NONE},
        {"allow = tcp://a.test:81, GET https://a.test:81/x", GATEWAY_CHECK_TLS},
        {"deny = POST https://a.test:81/x\nallow = tcp://a.test:81", GATEWAY_CHECK_TLS},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cr_assert(apply(cases[i].file), "%s", error.what);
        struct destination to = {.name = "a.test", .port = 81};
        cr_expect_eq(ruleset_decide(&policy.rules, to).check, cases[i].check, "%s", cases[i].file);
        ruleset_free(&policy.rules);
    }
}

Test(policy, a_profiles_secret_needs_its_variable_and_yields_to_env)
{
    setenv("PRESENT", "value", 1);
    setenv("PASSED", "value", 1);
    static const char *const declared[] = {"PRESENT@a.test", "PASSED@a.test", "UNSET@a.test"};
    for (size_t i = 0; i < ARRAY_LEN(declared); i++) {
        struct line line = {options_find("secret"), xstrdup(declared[i]), xstrdup("p"),
                            LAYER_PROFILE};
        cr_assert(policy_apply(&policy, line, &error));
    }
    cr_assert(apply("env = PASSED\nsecret = OWN@a.test") && secret_settle(&policy, &error));
    cr_expect(secret_find(&policy, "PRESENT") && secret_find(&policy, "OWN"));
    cr_expect_eq(policy.secrets.count, 2);
}
