/* SPDX-License-Identifier: MIT */
/* The parsers of git's config and index, held to what git itself makes of the same bytes. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "formats/git/git_config.h"
#include "formats/git/git_index.h"
#include "scanner/git_load.h"
#include "tests/unit/seeded.h"

static char scratch[] = "/tmp/agentjail-git-XXXXXX";

static void enter_scratch(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    setenv("HOME", scratch, 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
}

static void remove_scratch(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

TestSuite(git, .init = enter_scratch, .fini = remove_scratch);

static void put(const char *name, const char *contents)
{
    autotext struct text text = {0};

    text_add(&text, contents);
    cr_assert(file_replace(AT_FDCWD, name, &text, 0600));
}

static bool shell(const char *script, struct text *out)
{
    int ends[2];

    cr_assert(pipe2(ends, O_CLOEXEC) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execlp("sh", "sh", "-ec", script, NULL);
        _exit(127);
    }
    close(ends[1]);
    cr_assert(file_read_fd(ends[0], 1 << 20, out));
    close(ends[0]);
    return process_wait(child) == 0;
}

/* As `git config --list` prints it. */
static char *listed(const struct git_config *config)
{
    struct text text = {0};

    vec_each (setting, &config->settings)
        text_printf(&text, "%s%s%s\n", setting->key, setting->value ? "=" : "",
                    setting->value ? setting->value : "");
    return text_take(&text);
}

static char *random_config(void)
{
    static const char *const headings[] = {"[a]\n",        "[A.b]",        "[a \"B.\\\"c\"] ",
                                           "[a \"\"]\r\n", "; x\n[a-1]\n", "\xef\xbb\xbf[a]\n",
                                           "[a b]\n"};
    static const char *const pieces[] = {
        "\nKey=", "\n k = ", "\nflag\n", "v",    "v",    " ", "\"", "\"a #;\"", "\"\"",  "#",
        ";",      "\\\n",    "\\n",      "\\\\", "\\\"", "=", "\\", "\r\n",     "\n[b]", "\xc3\xa9",
    };
    autofree char *rest = seeded_join(pieces, ARRAY_LEN(pieces), 8);

    return xasprintf("%sk =%s", PICK(headings), rest);
}

Test(git, config_is_read_as_git_reads_it)
{
    unsigned accepted = 0;

    for (int round = 0; round < 250; round++) {
        autofree char *text = random_config();
        autoconfig struct git_config config = {0};
        autotext struct text theirs = {0};

        put("config", text);
        bool valid = shell("exec git config -f config --list 2>/dev/null", &theirs);
        cr_assert_eq(git_config_parse(text, strlen(text), &config), valid, "%s", text);
        autofree char *ours = listed(&config);
        if (valid)
            cr_assert_str_eq(ours, theirs.data, "%s", text);
        accepted += valid;
    }
    cr_assert(accepted > 50 && accepted < 250);
}

Test(git, what_is_written_reads_back_the_same)
{
    for (int round = 0; round < 5000; round++) {
        autofree char *text = random_config();
        autoconfig struct git_config first = {0};
        autoconfig struct git_config second = {0};
        autotext struct text written = {0};
        const char *previous = NULL;

        git_config_parse(text, strlen(text), &first);
        vec_each (setting, &first.settings) {
            git_config_format(&written, setting, previous);
            previous = setting->key;
        }
        cr_assert(git_config_parse(text_string(&written), written.length, &second));
        autofree char *before = listed(&first);
        autofree char *after = listed(&second);
        cr_assert_str_eq(after, before);
    }
}

Test(git, includes_are_read_in_place_and_listed_even_if_absent)
{
    autofree char *path = xasprintf("%s/top", scratch);
    autoconfig struct git_config config = {0};

    put("top", "[a]x=1\ny=1\n[include]path=~/inner\n[a]y=3\n[includeIf \"b:c.d\"]path=absent");
    put("inner", "[a]x=2\ny=2\non\noff=0");
    git_config_load(&config, path, NULL);
    cr_expect_str_eq(git_config_get(&config, "a.x"), "2");
    cr_expect_str_eq(git_config_get(&config, "a.y"), "3");
    cr_expect(git_config_enabled(&config, "a.on") && !git_config_enabled(&config, "a.off"));
    cr_assert(config.files.count == 3 && string_ends_with(config.files.items[2], "/absent"));
    cr_expect(!config.overgrown);
}

Test(git, endless_includes_are_cut_short)
{
    autofree char *path = xasprintf("%s/top", scratch);
    autoconfig struct git_config config = {0};

    put("top", "[include]\npath=top\npath=top\npath=top\npath=/dev/zero");
    git_config_load(&config, path, NULL);
    cr_expect(config.overgrown);
}

static void expect_each(bool (*judge)(const struct git_setting *), const char *text, bool expected)
{
    autoconfig struct git_config config = {0};

    cr_assert(git_config_parse(text, strlen(text), &config));
    vec_each (setting, &config.settings)
        cr_expect_eq(judge(setting), expected, "%s = %s", setting->key, setting->value);
}

Test(git, settings_that_run_commands)
{
    expect_each(
        git_setting_runs,
        "[core]fsmonitor=x\nsshCommand=x\nhooksPath=x\npager=x\n[filter \"a\"]clean=x\n"
        "[diff \"a\"]textconv=x\n[merge \"a\"]driver=x\n[credential \"a\"]helper=x\n"
        "[submodule \"a\"]update=!x\n[remote \"a\"]url=ext::x\nuploadpack=x\n[include]path=x",
        true);
    expect_each(git_setting_runs,
                "[core]bare\n[user]name=x\n[branch \"pager\"]merge=x\n[remote \"a\"]url=ssh://x\n"
                "[submodule \"a\"]update=rebase",
                false);
}

Test(git, settings_with_credentials)
{
    expect_each(git_setting_has_credential,
                "[url \"https://t@h/\"]insteadOf=x\n[a]b=https://u:p@h\nb=ssh://u:p@h\n"
                "b=ssh://git@h http://t@h\nb=https://h/?key=1\nb=!curl -H 'Authorization: x'",
                true);
    expect_each(git_setting_has_credential,
                "[a]b=me@h\nb=git@h:a\nb=git+ssh://git@h:22/\nb=https://h/@scope\nb", false);
}

Test(git, globs)
{
    cr_expect(git_glob("/a/**", "/a/b/c", false) && !git_glob("/a/**", "/ab/c", false));
    cr_expect(git_glob("/a/*", "/a/b", false) && !git_glob("/a/*", "/a/b/c", false));
    cr_expect(git_glob("/a/**/c", "/a/c", false) && git_glob("/a/**/c", "/a/c/b/c", false));
    cr_expect(git_glob("**/b/**", "/a/b/c", false) && !git_glob("**/b/**", "/a/b", false));
    cr_expect(git_glob("/A/[b-d]", "/a/C", true) && !git_glob("/A", "/a", false));
}

/* git matches a remote's URL against each condition, and lists the files of those that hold. */
Test(git, globs_match_as_git_matches)
{
    static const char *const parts[] = {"a", "b", "ab", "A"};
    static const char *const globs[] = {"a", "b",     "*",    "**",  "a*", "*b",
                                        "?", "[a-b]", "[!a]", "a**", "??"};
    enum {
        PATTERNS = 60
    };
    char patterns[PATTERNS][32];
    unsigned matches = 0;
    autotext struct text conditions = {0};

    for (int i = 0; i < PATTERNS; i++) {
        autofree char *name = xasprintf("%d", i);
        autofree char *setting = xasprintf("[match]n=%d\n", i);
        autotext struct text pattern = {0};

        for (unsigned left = 1 + seeded_below(3); left > 0; left--)
            text_printf(&pattern, "/%s", PICK(globs));
        string_copy(patterns[i], sizeof(patterns[i]), pattern.data + 1);
        text_printf(&conditions, "[includeIf \"hasconfig:remote.*.url:%s\"]path=%d\n", patterns[i],
                    i);
        put(name, setting);
    }
    for (int round = 0; round < 30; round++) {
        autotext struct text path = {0};
        autotext struct text ours = {0};
        autotext struct text theirs = {0};

        for (unsigned left = 1 + seeded_below(4); left > 0; left--)
            text_printf(&path, "/%s", PICK(parts));
        autofree char *config =
            xasprintf("[match]n=none\n[remote \"o\"]url=%s\n%s", path.data + 1, conditions.data);
        put(".gitconfig", config);
        text_add(&ours, "none\n");
        for (int i = 0; i < PATTERNS; i++) {
            if (git_glob(patterns[i], path.data + 1, false)) {
                text_printf(&ours, "%d\n", i);
                matches++;
            }
        }
        cr_assert(shell("exec git config --get-all match.n", &theirs));
        cr_assert_str_eq(ours.data, theirs.data, "%s\nours: %s\ngit's: %s", config, ours.data,
                         theirs.data);
    }
    cr_assert_gt(matches, 50);
}

static size_t id_size;

/* As `git ls-files --stage -t` prints it. */
static void list_entry(const struct git_index_entry *entry, void *text)
{
    text_printf(text, "%c %06o ", entry->skipped ? 'S' : 'H', entry->mode);
    for (size_t i = 0; i < id_size; i++)
        text_printf(text, "%02x", entry->id[i]);
    text_printf(text, " 0\t%s\n", entry->name);
}

static void make_index(int version, struct text *bytes, struct text *listing)
{
    autofree char *script = xasprintf(
        "rm -rf r; git init -q --object-format=%s r; cd r; long=$(printf %%0200d 0); mkdir $long;"
        "touch a ab abc abcd abcde abcdef abcdefg abcdefgh $long/a $long/b z; git add .;"
        "git update-index --add --cacheinfo 160000,$(git hash-object a),sub; %s"
        "git update-index --index-version %d; git ls-files --stage -t",
        id_size == 20 ? "sha1" : "sha256",
        version > 2 ? "git update-index --skip-worktree abc;" : "", version);

    cr_assert(shell(script, listing) && file_read(AT_FDCWD, "r/.git/index", 1 << 20, bytes));
    cr_assert_eq(bytes->data[7], version);
}

Test(git, every_form_of_index)
{
    for (int form = 0; form < 6; form++) {
        autotext struct text bytes = {0};
        autotext struct text theirs = {0};
        autotext struct text ours = {0};

        id_size = form < 3 ? 20 : 32;
        make_index(2 + form % 3, &bytes, &theirs);
        cr_assert(git_index_parse(bytes.data, bytes.length, id_size, list_entry, &ours));
        cr_assert_str_eq(ours.data, theirs.data);
    }
}

Test(git, random_indexes_are_read_as_git_reads_them)
{
    static const char *const pieces[] = {"a", "ab", "/d", "-", " ", "\xc3\xa9", "0123456789abcdef"};
    static const char *const modes[] = {"100644", "100755", "120000", "160000"};

    for (int round = 0; round < 12; round++) {
        autotext struct text entries = {0};
        autotext struct text bytes = {0};
        autotext struct text theirs = {0};
        autotext struct text ours = {0};

        id_size = round % 2 ? 20 : 32;
        for (int i = 0; i < 60; i++) {
            autofree char *name = seeded_join(pieces, ARRAY_LEN(pieces), 30);
            text_printf(&entries, "%s %0*x\tf%s.\n", PICK(modes), (int)id_size * 2,
                        1 + seeded_below(1 << 30), name);
        }
        put("entries", entries.data);
        autofree char *script =
            xasprintf("rm -rf r; git init -q --template= --object-format=%s r; cd r;"
                      "git -c index.version=%d update-index --index-info <../entries;"
                      "git -c core.quotePath=false ls-files --stage -t",
                      id_size == 20 ? "sha1" : "sha256", round % 4 < 2 ? 2 : 4);
        cr_assert(shell(script, &theirs) && file_read(AT_FDCWD, "r/.git/index", 1 << 20, &bytes));
        cr_assert(git_index_parse(bytes.data, bytes.length, id_size, list_entry, &ours));
        cr_assert_str_eq(ours.data, theirs.data);
    }
}

Test(git, a_damaged_index_is_read_within_its_bounds)
{
    autotext struct text bytes = {0};
    autotext struct text sink = {0};

    id_size = 20;
    make_index(4, &bytes, &sink);
    for (size_t length = 0; length < bytes.length / 2; length++)
        cr_assert(!git_index_parse(bytes.data, length, id_size, list_entry, &sink));
    for (int round = 0; round < 2000; round++) {
        autofree char *copy = memcpy(xcalloc(bytes.length, 1), bytes.data, bytes.length);

        copy[seeded_below(bytes.length)] = (char)seeded_below(256);
        text_clear(&sink);
        git_index_parse(copy, bytes.length, id_size, list_entry, &sink);
    }
}

Test(git, a_split_index_is_merged_as_git_merges_it)
{
    autotext struct text theirs = {0};
    autotext struct text ours = {0};
    autotext struct text own = {0};
    autotext struct text shared = {0};

    id_size = 20;
    cr_assert(shell("rm -rf r; git init -q r; cd r; git config splitIndex.maxPercentChange 100;"
                    "seq 1000 1499 | xargs touch -d 2020-01-01; git add .;"
                    "git update-index --split-index; for f in 1003 $(seq 1100 1299);"
                    "do echo $f > $f; done; rm 1007 13??; touch new; git add .;"
                    "git ls-files --stage -t",
                    &theirs));
    cr_assert(file_read_exact(AT_FDCWD, "r/.git/index", 1 << 20, &own));
    struct reader index = reader_over(own.data, own.length);
    autofree char *name = git_index_shared_name(index, id_size);
    autofree char *path = xasprintf("r/.git/%s", name);
    cr_assert(file_read_exact(AT_FDCWD, path, 1 << 20, &shared));
    cr_assert(git_index_parse_split(index, reader_over(shared.data, shared.length), id_size,
                                    list_entry, &ours));
    cr_assert_str_eq(ours.data, theirs.data);
}

Test(git, offsets_for_threads_must_match_the_entries)
{
    for (int version = 2; version <= 4; version += 2) {
        autotext struct text bytes = {0};
        autotext struct text sink = {0};
        autofree char *script =
            xasprintf("rm -rf r; git init -q r; cd r; seq 1000 1099 | xargs touch;"
                      "git -c index.version=%d -c index.threads=4 add .",
                      version);

        id_size = 20;
        cr_assert(shell(script, &sink) &&
                  file_read_exact(AT_FDCWD, "r/.git/index", 1 << 20, &bytes));
        char *table = memmem(bytes.data, bytes.length, "IEOT", 4);
        cr_assert(table && git_index_parse(bytes.data, bytes.length, id_size, list_entry, &sink));
        table[23] ^= 1; /* the second block's offset */
        cr_assert(!git_index_parse(bytes.data, bytes.length, id_size, list_entry, &sink));
    }
}
