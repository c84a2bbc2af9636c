/* SPDX-License-Identifier: MIT */
/* The decisions about what to protect, each as a table of cases. */
#include <criterion/criterion.h>
#include <errno.h>

#include "plan/protect.h"

Test(protect, the_target_and_its_stub)
{
    static const struct {
        const char *missing;
        int error;
        mode_t mode;
        enum protect_target target;
        enum stub stubs[4]; /* for STUB_NONE, STUB_SOCKET, STUB_FILE and STUB_FOLDER */
    } cases[] = {
        {NULL, 0, S_IFREG, TARGET_FILE, {STUB_NONE, STUB_SOCKET, STUB_FILE, STUB_FOLDER}},
        {NULL, 0, S_IFDIR, TARGET_FOLDER, {STUB_NONE, STUB_FOLDER, STUB_FOLDER, STUB_FOLDER}},
        {"/a/b", ENOENT, 0, TARGET_ABSENT, {STUB_NONE, STUB_SOCKET, STUB_FILE, STUB_FOLDER}},
        {"/a", ENOENT, 0, TARGET_ABSENT_PARENT, {STUB_NONE, STUB_FOLDER, STUB_FILE, STUB_FOLDER}},
        {"/a/b", ENOTDIR, 0, TARGET_BEHIND_FILE, {STUB_NONE}},
        {"/a/b", EACCES, 0, TARGET_BEHIND_CLOSED, {STUB_NONE}},
        {"/a", ELOOP, 0, TARGET_UNREACHABLE, {STUB_NONE}},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct path_walk walk = {.path = (char *)"/a/b",
                                 .missing = (char *)cases[i].missing,
                                 .error = cases[i].error,
                                 .info.st_mode = cases[i].mode};

        cr_expect_eq(protect_target_of(&walk), cases[i].target, "case %zu", i);
        for (enum stub wanted = STUB_NONE; wanted <= STUB_FOLDER; wanted++)
            cr_expect_eq(protect_stub_for(cases[i].target, wanted), cases[i].stubs[wanted],
                         "case %zu, stub %d", i, wanted);
    }
}

Test(protect, which_mounts_a_protection_reaches)
{
    static const struct {
        const char *path; /* the mount is of /a/b */
        enum protect_kind kind;
        bool own;
        enum mount_kind mount;
        enum mount_purpose purpose;
        enum protect_reach reach;
    } cases[] = {
        {"/a/b/c", PROTECT_READ_ONLY, false, MOUNT_WRITE, FOR_WORKSPACE, REACH_INSIDE},
        {"/a/b", PROTECT_READ_ONLY, false, MOUNT_WRITE, FOR_USER, REACH_INSIDE},
        {"/a/bc", PROTECT_READ_ONLY, false, MOUNT_WRITE, FOR_USER, REACH_NONE},
        {"/a/b/c", PROTECT_READ_ONLY, false, MOUNT_READ, FOR_USER, REACH_NONE},
        {"/a/b/c", PROTECT_HIDE, false, MOUNT_READ, FOR_USER, REACH_INSIDE},
        {"/a/b/c", PROTECT_HIDE, false, MOUNT_PRIVATE, FOR_SYSTEM, REACH_NONE},
        {"/a/b/c", PROTECT_HIDE, false, MOUNT_WRITE, FOR_HOME, REACH_NONE},
        {"/a", PROTECT_READ_ONLY, false, MOUNT_WRITE, FOR_USER, REACH_WHOLE},
        {"/a", PROTECT_RW_HOLE, false, MOUNT_WRITE, FOR_USER, REACH_NONE},
        {"/a", PROTECT_HIDE, false, MOUNT_READ, FOR_TOOLCHAIN, REACH_WHOLE},
        {"/a", PROTECT_HIDE, true, MOUNT_READ, FOR_TOOLCHAIN, REACH_NONE},
        {"/a", PROTECT_HIDE, true, MOUNT_READ, FOR_USER, REACH_WHOLE},
        {"/a", PROTECT_HIDE, true, MOUNT_WRITE, FOR_WORKSPACE, REACH_WHOLE},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct protection model = {
            .kind = cases[i].kind, .source = (char *)cases[i].path, .own = cases[i].own};
        struct mount mount = {
            .kind = cases[i].mount, .purpose = cases[i].purpose, .source = (char *)"/a/b"};

        cr_expect_eq(protect_reach_of(&model, &mount), cases[i].reach, "case %zu", i);
    }
}

/* /w/a is read-only at rank 5, /w/a/b is as given, and so is a protection below that. */
Test(protect, a_protection_stays_only_if_it_adds_to_those_above)
{
    static const struct {
        long middle_rank;
        enum protect_kind middle, inner;
        size_t kept;
        bool covered; /* a file in the inner one */
    } cases[] = {
        {0, PROTECT_PIN, PROTECT_READ_ONLY, 1, true},
        {0, PROTECT_PIN, PROTECT_HIDE, 2, true},
        {0, PROTECT_HIDE, PROTECT_RW_HOLE, 2, true},
        {0, PROTECT_PIN, PROTECT_RW_HOLE, 2, false},
        {RANK_LOCKED, PROTECT_READ_ONLY, PROTECT_RW_HOLE, 1, true},
        {6, PROTECT_RW_HOLE, PROTECT_READ_ONLY, 3, true},
        {6, PROTECT_RW_HOLE, PROTECT_PIN, 3, false},
        {4, PROTECT_RW_HOLE, PROTECT_PIN, 1, true},
    };
    static struct policy policy;
    static struct plan plans[ARRAY_LEN(cases)];

    policy.workspace = (char *)"/w";
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct plan *plan = &plans[i];
        struct protect_set set = {.plan = plan};
        const struct protection models[] = {
            {.kind = cases[i].inner, .path = (char *)"/w/a/b/c", .rank = 7},
            {.kind = cases[i].middle, .path = (char *)"/w/a/b", .rank = cases[i].middle_rank},
            {.kind = PROTECT_READ_ONLY, .path = (char *)"/w/a", .rank = 5},
        };

        plan->policy = &policy;
        plan->protections = xcalloc(1, sizeof(*plan->protections));
        for (size_t j = 0; j < ARRAY_LEN(models); j++)
            protect_set_put(&set, models[j], NULL);
        protect_set_finish(&set);
        cr_expect_eq(plan->protections->list.count, cases[i].kept, "case %zu", i);
        cr_expect_eq(protect_covering(plan, "/w/a/b/c/file") != NULL, cases[i].covered, "case %zu",
                     i);
        cr_expect_null(protect_covering(plan, "/w/ab"));
    }
}
