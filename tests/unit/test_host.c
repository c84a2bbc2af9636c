/* SPDX-License-Identifier: MIT */
/* Whether a box could have written a path, and the opens and searches that rest on the answer. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "host/host.h"

static char scratch[] = "/tmp/agentjail-host-XXXXXX";
static struct error error;

static void put(const char *path, const char *contents)
{
    autofree char *absolute = path_absolute(path);
    autofree char *parent = path_parent(absolute);

    cr_assert(file_make_folders(parent, 0700));
    autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    cr_assert(file_write_all(fd, contents, strlen(contents)));
}

static void link_to(const char *target, const char *path)
{
    cr_assert_eq(symlink(target, path), 0);
}

static void add_writable(const char *path)
{
    autofree char *absolute = path_absolute(path);

    host_add_writable(absolute);
}

/* "work" is this run's workspace, "old" an earlier run's, and "own" was never in a box. */
static void set_up(void)
{
    int status;

    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    put("work/sub/file", "work");
    put("old/file", "old");
    put("own/file", "own");
    autofree char *state = path_absolute("state");
    host_set_state(state);
    if (fork() == 0) {
        add_writable("old");
        host_record_writable();
        _exit(0);
    }
    cr_assert(wait(&status) > 0 && status == 0);
    add_writable("work");
}

static void tear_down(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

static bool reads(const char *path, enum host_trust trust)
{
    autotext struct text contents = {0};

    return host_read(path, trust, 100, &contents);
}

TestSuite(host, .init = set_up, .fini = tear_down, .timeout = 30);

Test(host, each_trust_admits_what_it_says)
{
    static const struct {
        const char *path;
        enum host_trust strictest;
    } cases[] = {
        {"own/file", HOST_TRUSTED},        {"own/to-own", HOST_TRUSTED},
        {"workshop/file", HOST_TRUSTED},   {"work/../own/file", HOST_TRUSTED},
        {"work/sub/file", HOST_CONTAINED}, {"work/to-work", HOST_CONTAINED},
        {"own/to-work", HOST_CONTAINED},   {"old/file", HOST_CONTAINED},
        {"old/to-old", HOST_CONTAINED},    {"state/workspaces/key/homes/none/file", HOST_CONTAINED},
        {"work/to-own", HOST_ANY},         {"work/to-old", HOST_ANY},
        {"work/folder/file", HOST_ANY},    {"own/through-work", HOST_ANY},
        {"old/to-own", HOST_ANY},          {"state/workspaces/key/homes/none/to-own", HOST_ANY},
    };

    put("workshop/file", "");
    put("state/workspaces/key/homes/none/file", "");
    link_to("file", "own/to-own");
    link_to("sub/file", "work/to-work");
    link_to("../work/sub/file", "own/to-work");
    link_to("file", "old/to-old");
    link_to("../own/file", "work/to-own");
    link_to("../old/file", "work/to-old");
    link_to("../own", "work/folder");
    link_to("../work/to-own", "own/through-work");
    link_to("../own/file", "old/to-own");
    link_to("../../../../../own/file", "state/workspaces/key/homes/none/to-own");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (enum host_trust trust = HOST_TRUSTED; trust <= HOST_ANY; trust++) {
            const char *path = cases[i].path;
            bool admitted = trust >= cases[i].strictest;
            autofree char *real = host_resolve(path, trust);

            cr_expect_eq(real != NULL, admitted, "%s, trust %d", path, trust);
            cr_expect_eq(host_trusts(path, trust, NULL), admitted, "%s, trust %d", path, trust);
            cr_expect(reads(path, trust) ? admitted : !admitted && errno == EXDEV, "%s", path);
        }
    }
}

Test(host, what_a_box_could_yet_make_is_not_trusted)
{
    cr_expect(host_trusts("own/missing/file", HOST_TRUSTED, NULL));
    cr_expect_not(host_trusts("work/missing", HOST_TRUSTED, NULL));
    cr_expect_not(host_trusts("work/missing/../../own/file", HOST_TRUSTED, NULL));
    cr_expect_not(host_trusts("work/sub/../../own/file", HOST_TRUSTED, NULL));
}

Test(host, deleting_the_record_that_the_fix_names_clears_an_earlier_place)
{
    cr_assert_not(host_trusts("old/file", HOST_TRUSTED, &error));
    const char *command = strstr(error.fix, "rm ");
    cr_assert_not_null(command, "%s", error.what);
    autofree char *record = xstrdup(command + strlen("rm "));
    char *rest = record + (*record == '\'');
    cr_assert_eq(unlink(strsep(&rest, "'")), 0);
    cr_expect(host_trusts("old/file", HOST_TRUSTED, NULL));
}

Test(host, nothing_is_made_through_a_planted_link)
{
    link_to("../own", "work/folder");
    link_to("../own/new", "work/dangling");
    cr_expect(host_make_folder("work/folder/a/b") < 0 && errno == EXDEV);
    cr_expect(host_open("work/dangling", O_WRONLY | O_CREAT, HOST_CONTAINED) < 0 && errno == EXDEV);
    cr_expect(!path_exists("own/a") && !path_exists("own/new"));
    cr_expect_geq(host_make_folder("work/a/b"), 0);
    cr_expect_geq(host_open("work/a/b/new", O_WRONLY | O_CREAT, HOST_CONTAINED), 0);
}

Test(host, a_read_neither_waits_nor_passes_its_limit)
{
    autotext struct text contents = {0};

    cr_assert_eq(mkfifo("own/pipe", 0600), 0);
    link_to("loop", "own/loop");
    for (enum host_trust trust = HOST_TRUSTED; trust <= HOST_ANY; trust++) {
        cr_expect(!reads("own/pipe", trust) && errno == EINVAL);
        cr_expect(!reads("/dev/zero", trust) && errno == EINVAL);
        cr_expect(!reads("own/loop", trust) && errno == ELOOP);
        cr_expect(!host_list("own/pipe", trust) && errno == ENOTDIR);
        cr_expect(!host_read("own/file", trust, 2, &contents) && errno == EFBIG);
    }
}

Test(host, a_program_is_trusted_with_its_interpreters)
{
    static const char *const refused[] = {"planted", "linked", "by-path", "by-env"};
    autofree char *path = xasprintf("work:%s/work:%s/old:%s/own", scratch, scratch, scratch);
    autofree char *script = xasprintf("#! %s/work/sub/file -x\n", scratch);

    setenv("PATH", path, 1);
    put("work/tool", "");
    put("old/tool", "");
    put("own/tool", "#!/usr/bin/env sh\n");
    put("old/planted", "");
    link_to("../work/tool", "own/linked");
    put("own/by-path", script);
    put("own/by-env", "#!/usr/bin/env -S linked -x\n");
    autofree char *found = host_find_program("tool", NULL);
    cr_expect(found && string_ends_with(found, "/own/tool"));
    cr_expect(host_trusts_command("tool", NULL));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        cr_expect_null(host_find_program(refused[i], &error), "%s", refused[i]);
        cr_expect(string_after(error.what, "a box could have written"), "%s", error.what);
    }
    cr_expect_not(host_trusts_command("linked", NULL));
    cr_expect(!host_find_program("no-such-program", &error) && !*error.what);
}
