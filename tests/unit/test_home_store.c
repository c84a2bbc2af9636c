/* SPDX-License-Identifier: MIT */
/* Kept homes on the host: their stamps, their lock, and writing into what a box left behind. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "plan/home.h"
#include "supervisor/home/home_store.h"

static char scratch[] = "/tmp/agentjail-kept-XXXXXX";
static char workspace[] = "/src/project";
static struct policy policy = {.workspace = workspace, .home = HOME_KEEP};
static struct error error;
static strings removed;

static void set_up(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    setenv("HOME", scratch, 1);
    unsetenv("XDG_STATE_HOME");
}

static void tear_down(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

TestSuite(home_store, .init = set_up, .fini = tear_down);

Test(home_store, a_stamp_belongs_to_one_file_of_one_home)
{
    static char profile[] = "other";
    struct policy other = policy;
    struct policy discarded = policy;

    other.profile = profile;
    discarded.home = HOME_DISCARD;
    home_store_set_stamp(&policy, ".tool/login", UINT64_MAX);
    home_store_set_stamp(&discarded, ".tool/login", 7);
    cr_expect_eq(home_store_stamp(&policy, ".tool/login"), UINT64_MAX);
    cr_expect_eq(home_store_stamp(&policy, ".tool/other"), 0);
    cr_expect_eq(home_store_stamp(&other, ".tool/login"), 0);
    cr_expect_eq(home_store_stamp(&discarded, ".tool/login"), 0);
}

Test(home_store, removing_takes_the_stamps_too)
{
    autofree char *home = home_kept_path(&policy);

    cr_assert(file_make_folders(home, 0700));
    home_store_set_stamp(&policy, "file", 7);
    cr_assert(home_store_remove(workspace, &removed, &error), "%s", error.what);
    cr_expect(removed.count == 1 && strings_contain(&removed, "none"));
    cr_expect(!path_exists(home));
    cr_expect_eq(home_store_stamp(&policy, "file"), 0);
}

Test(home_store, a_claimed_home_is_not_removed)
{
    autofree char *home = home_kept_path(&policy);

    home_store_claim(&policy);
    cr_expect(!home_store_remove(workspace, &removed, &error));
    cr_expect(strstr(error.what, "running box"));
    cr_expect(path_is_folder(home));
}

Test(home_store, what_is_in_the_way_is_cleared_and_not_followed)
{
    autotext struct text contents = {0};
    autotext struct text found = {0};

    text_add(&contents, "new");
    cr_assert(mkdir("outside", 0700) == 0 && mkdir("home", 0700) == 0);
    cr_assert(symlink("../outside", "home/link") == 0 && chmod("home", 0) == 0);
    autoclose int folder = open(".", O_PATH);
    cr_assert(home_store_write(folder, "home/link/inner/other", &contents, 0600));
    cr_assert(file_make_folders("home/link/inner/file/deep", 0700));
    cr_assert(home_store_write(folder, "home/link/inner/file", &contents, 0600));
    cr_assert(file_read_exact(AT_FDCWD, "home/link/inner/file", 10, &found));
    cr_expect_str_eq(found.data, "new");
    cr_expect(!path_exists("outside/inner"));
}
