/* SPDX-License-Identifier: MIT */
/*
 * The rules of a review's comparison, the checks on the scanner's changes, and confined programs.
 */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/landlock.h"
#include "plan/confined_program.h"
#include "review/review_changes.h"
#include "scanner/review/place.h"

enum {
    PLAIN = S_IFREG | 0644,
    FOLDER = S_IFDIR | 0755,
    LINK = S_IFLNK | 0777,
};

Test(place, what_the_box_side_does)
{
    static const struct {
        enum box_side above;
        enum upper_entry upper;
        mode_t base;
        bool in_the_way;
        enum box_side wanted;
    } cases[] = {
        {BOX_ADDS, UPPER_MERGED, FOLDER, false, BOX_ADDS},
        {BOX_ADDS, UPPER_OPAQUE, FOLDER, false, BOX_HIDES},
        {BOX_HIDES, UPPER_MERGED, FOLDER, false, BOX_HIDES},
        {BOX_ADDS, UPPER_NO_FOLDER, FOLDER, false, BOX_HIDES},
        {BOX_ADDS, UPPER_OPAQUE, 0, false, BOX_ADDS},
        {BOX_HIDES, UPPER_MERGED, PLAIN, false, BOX_ADDS},
        {BOX_ADDS, UPPER_NO_FOLDER, FOLDER, true, BOX_DISPLACES},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        cr_expect_eq(
            place_box_side(cases[i].above, cases[i].upper, cases[i].base, cases[i].in_the_way),
            cases[i].wanted, "case %zu", i);
}

Test(place, what_is_known_of_the_first_names)
{
    const struct base listed = {BASE_LISTED, FOLDER, 1};
    const struct base unlisted = {BASE_KNOWN, FOLDER, 1};
    const struct base unopened = {BASE_KNOWN, 0, 0};
    const struct base file = {BASE_KNOWN, PLAIN, 0};

    cr_expect_eq(place_first_names(NAMES_UNKNOWN, &listed, true), NAMES_LISTED);
    cr_expect_eq(place_first_names(NAMES_UNKNOWN, &file, true), NAMES_LISTED);
    cr_expect_eq(place_first_names(NAMES_LISTED, NULL, true), NAMES_LISTED);
    cr_expect_eq(place_first_names(NAMES_LISTED, &unlisted, true), NAMES_UNKNOWN);
    cr_expect_eq(place_first_names(NAMES_LISTED, &unopened, true), NAMES_UNKNOWN);
    cr_expect_eq(place_first_names(NAMES_LISTED, &unlisted, false), NAMES_ALL_REMAIN);
    cr_expect_eq(place_first_names(NAMES_ALL_REMAIN, NULL, true), NAMES_UNKNOWN);
}

Test(place, what_an_interrupted_apply_leaves)
{
    cr_expect(place_is_in_passing(PLAIN, 0, FOLDER));
    cr_expect(place_is_in_passing(FOLDER, 0, PLAIN));
    cr_expect(place_is_in_passing(0, FOLDER, FOLDER));
    cr_expect_not(place_is_in_passing(PLAIN, 0, PLAIN));
    cr_expect_not(place_is_in_passing(FOLDER, FOLDER, FOLDER));
    cr_expect_not(place_is_in_passing(0, PLAIN, FOLDER));
}

enum outcome {
    APPLIED,
    WITHHELD,
    REFUSED,
};

static enum outcome admit(unsigned layer, const char *path, mode_t mode, enum git_part part,
                          const char *git)
{
    struct review_layer layers[] = {{.root = (char[]){"/w"}},
                                    {.root = (char[]){"/g"}, .is_git = true}};
    struct mark marks[] = {
        {MARK_PINNED, (char[]){"/w/.git"}},      {MARK_PROTECTED, (char[]){"/w/.git/hooks"}},
        {MARK_PROTECTED, (char[]){"/w/a/safe"}}, {MARK_OPEN, (char[]){"/w/a/safe/open"}},
        {MARK_WATCHED, (char[]){"/w/watched"}},
    };
    struct review review = {.id = (char[]){"1"},
                            .layers = {layers, ARRAY_LEN(layers)},
                            .marks = {marks, ARRAY_LEN(marks)}};
    autofree char *copy = xstrdup(path);
    struct file_change change = {
        .layer = layer, .path = copy, .new_mode = mode, .part = part, .git = strlen(git)};

    if (!review_changes_admit(&review, &change))
        return REFUSED;
    return change.fate == FATE_PROTECTED ? WITHHELD : APPLIED;
}

Test(changes, lie_in_their_layer)
{
    cr_expect_eq(admit(0, "/w/file", PLAIN, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w", FOLDER, PART_NONE, ""), REFUSED);
    cr_expect_eq(admit(0, "/work/file", PLAIN, PART_NONE, ""), REFUSED);
    cr_expect_eq(admit(1, "/w/file", PLAIN, PART_NONE, ""), REFUSED);
    cr_expect_eq(admit(2, "/w/file", PLAIN, PART_NONE, ""), REFUSED);
}

Test(changes, make_no_device_and_no_setuid_file)
{
    cr_expect_eq(admit(0, "/w/x", S_IFIFO | 0600, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w/x", FOLDER | S_ISVTX, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w/x", S_IFCHR | 0600, PART_NONE, ""), REFUSED);
    cr_expect_eq(admit(0, "/w/x", PLAIN | S_ISUID, PART_NONE, ""), REFUSED);
}

Test(changes, are_withheld_whatever_the_scanner_says)
{
    cr_expect_eq(admit(0, "/w/a/safe/x", PLAIN, PART_NONE, ""), WITHHELD);
    cr_expect_eq(admit(0, "/w/a/safe", 0, PART_NONE, ""), WITHHELD);
    cr_expect_eq(admit(0, "/w/a/safe/open/x", PLAIN, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w/a", LINK, PART_NONE, ""), WITHHELD);
    cr_expect_eq(admit(0, "/w/a", FOLDER, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w/.git", PLAIN, PART_NONE, ""), WITHHELD);
    cr_expect_eq(admit(0, "/w/watched", PLAIN, PART_NONE, ""), APPLIED);
    cr_expect_eq(admit(0, "/w/.agentjail-apply-1/0", PLAIN, PART_NONE, ""), WITHHELD);
}

Test(changes, cannot_hide_as_files_of_git)
{
    cr_expect_eq(admit(0, "/w/.git/index", PLAIN, PART_INDEX, "/w/.git"), APPLIED);
    cr_expect_eq(admit(1, "/g/index", PLAIN, PART_INDEX, "/g"), APPLIED);
    cr_expect_eq(admit(0, "/w/src/index", PLAIN, PART_INDEX, "/w/src"), REFUSED);
    cr_expect_eq(admit(0, "/w/.git/index", PLAIN, PART_INDEX, "/w/.git/index/and/more"), REFUSED);
    cr_expect_eq(admit(0, "/w/.git/config", PLAIN, PART_SCRATCH, "/w/.git"), REFUSED);
    cr_expect_eq(admit(0, "/w/.git/refs/a", PLAIN, PART_REF_STORE, "/w/.git"), APPLIED);
    cr_expect_eq(admit(0, "/w/.git/config", PLAIN, PART_REF_STORE, "/w/.git"), REFUSED);
}

static char scratch[] = "/tmp/agentjail-program-XXXXXX";

static void enter_scratch(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    cr_assert(file_replace(AT_FDCWD, "file", &(struct text){(char[]){"kept\n"}, 5, 0}, 0600));
}

static void remove_scratch(void)
{
    file_remove_tree(AT_FDCWD, scratch);
}

TestSuite(program, .init = enter_scratch, .fini = remove_scratch);

static void expect(enum program_reads reads, const char *script, bool works, const char *said)
{
    autotext struct text output = {0};
    struct error error;
    struct child shell = {
        .path = "/bin/sh",
        .argv = (const char *[]){"sh", "-c", script, NULL},
        .output = &output,
        .errors = &output,
        .limit = 4096,
    };
    int status = confined_program_run(shell, reads, &error);

    cr_expect(status >= 0 && (status == 0) == works && strstr(text_string(&output), said),
              "%s: %d, %s", script, status, text_string(&output));
}

Test(program, reads_only_what_it_may)
{
    if (landlock_abi() == 0)
        cr_skip_test("this kernel has no Landlock");
    expect(READS_EVERYTHING, "cat file", true, "kept");
    expect(READS_LIBRARIES, "cat file", false, "Permission denied");
}

Test(program, changes_nothing)
{
    expect(READS_EVERYTHING, "echo x >file", false, "not permitted");
    expect(READS_EVERYTHING, "chmod 666 file", false, "not permitted");
    expect(READS_EVERYTHING, "rm file", false, "not permitted");
    expect(READS_EVERYTHING, "kill -0 $PPID", false, "not permitted");
    expect(READS_EVERYTHING, "cat file", true, "kept");
}

Test(program, makes_no_socket)
{
    expect(READS_EVERYTHING, "python3 -c 'import socket; print(1)'", true, "1");
    expect(READS_EVERYTHING, "python3 -c 'import socket; socket.socket()'", false, "not permitted");
}
