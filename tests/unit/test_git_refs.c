/* SPDX-License-Identifier: MIT */
/* The readers of loose and packed refs, held to what git itself makes of the same files. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "formats/git/git_refs.h"
#include "scanner/review/refstore.h"
#include "tests/unit/seeded.h"

static char scratch[] = "/tmp/agentjail-refs-XXXXXX";

static char *shell(const char *script)
{
    autofree char *path = xasprintf("PATH=%s", getenv("PATH"));
    struct text output = {0};
    struct error error;
    struct child child = {
        .path = "/bin/sh",
        .argv = (const char *[]){"sh", "-c", script, NULL},
        .environment = (char *[]){path, (char[]){"GIT_CONFIG_NOSYSTEM=1"}, NULL},
        .output = &output,
        .limit = 1 << 20,
    };

    cr_assert_eq(child_run(&child, &error), 0, "%s", script);
    return text_take(&output);
}

static void make_repository(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    free(shell("git init -q && git config user.name a && git config user.email a@example.test && "
               "git commit -q --allow-empty -m one && git commit -q --allow-empty -m two"));
}

static void remove_repository(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

TestSuite(git_refs, .init = make_repository, .fini = remove_repository);

/* git refuses some of the steps, such as a/b beside a. */
static void change_refs(void)
{
    static const char *const names[] = {"a", "a/b", "b.c", "é", "x/y/z", "#", "lock"};
    static const char *const steps[] = {
        "git update-ref refs/heads/$n HEAD",
        "git update-ref refs/heads/$n HEAD~",
        "git update-ref -d refs/heads/$n",
        "git tag -f -m note $n",
        "git tag -d $n",
        "git symbolic-ref refs/remotes/$n $(git symbolic-ref HEAD)",
        "git pack-refs --all",
        "git pack-refs --all --no-prune",
    };
    autotext struct text script = {0};

    for (int i = 0; i < 8; i++)
        text_printf(&script, "n='%s'; %s\n", PICK(names), PICK(steps));
    text_add(&script, "true");
    free(shell(script.data));
}

static void assert_agreement(void)
{
    autofree char *listed = shell("git for-each-ref --format='%(refname) "
                                  "%(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)'");
    autoclose int folder = open(".git", O_PATH | O_CLOEXEC);
    autorefstore struct refstore store = refstore_read(folder);
    size_t ours = store.loose.count;
    size_t theirs = 0;

    cr_assert_null(store.unreadable);
    for (char *rest = listed, *line; (line = strsep(&rest, "\n")) && *line; theirs++) {
        const char *name = strsep(&line, " ");

        cr_assert_str_eq(refstore_value(&store, name) ?: "nothing", line, "%s", name);
    }
    vec_each (name, &store.names)
        ours += !table_get_string(&store.loose, *name);
    cr_assert_eq(ours, theirs);
}

Test(git_refs, are_read_as_git_reads_them)
{
    for (int round = 0; round < 15; round++) {
        change_refs();
        assert_agreement();
    }
}

static bool is_named(const char *name, const void *context)
{
    return string_equal(name, context);
}

Test(git_refs, a_packed_tag_is_dropped_as_git_drops_it)
{
    autofree char *before = shell("for n in a b c; do git tag -m note $n; done; "
                                  "git pack-refs --all && cat .git/packed-refs");
    autofree char *after = shell("git update-ref -d refs/tags/b && cat .git/packed-refs");
    autotext struct text ours = {0};
    autotext struct text unchanged = {0};

    cr_assert(git_refs_drop_packed(before, is_named, "refs/tags/b", &ours));
    cr_assert_str_eq(ours.data, after);
    cr_assert_not(git_refs_drop_packed(before, is_named, "refs/tags/z", &unchanged));
    cr_assert_str_eq(unchanged.data, before);
}
