/* SPDX-License-Identifier: MIT */
/* The decisions about what a mount gives a box. */
#include <criterion/criterion.h>
#include <sys/stat.h>

#include "init/rootfs.h"
#include "plan/plan.h"

static struct mount view(enum mount_kind kind, enum mount_purpose purpose, const char *path)
{
    return (struct mount){
        .kind = kind, .purpose = purpose, .target = (char *)path, .source = (char *)path};
}

Test(plan, a_new_entry_widens_narrows_or_changes_nothing)
{
    static const struct {
        enum mount_kind cover_kind;
        enum mount_purpose cover_purpose;
        enum mount_kind kind;
        enum mount_purpose purpose;
        enum plan_access expected;
    } cases[] = {
        {MOUNT_PRIVATE, FOR_SYSTEM, MOUNT_READ, FOR_TOOLCHAIN, PLAN_WIDENS},
        {MOUNT_EMPTY, FOR_HIDDEN, MOUNT_READ, FOR_USER, PLAN_WIDENS},
        {MOUNT_READ, FOR_SYSTEM, MOUNT_WRITE, FOR_USER, PLAN_WIDENS},
        {MOUNT_READ, FOR_USER, MOUNT_WRITE, FOR_WORKSPACE, PLAN_WIDENS},
        {MOUNT_WRITE, FOR_WORKSPACE, MOUNT_READ, FOR_USER, PLAN_NARROWS},
        {MOUNT_READ, FOR_USER, MOUNT_READ, FOR_USER, PLAN_NARROWS},
        {MOUNT_READ, FOR_SYSTEM, MOUNT_READ, FOR_USER, PLAN_REDUNDANT},
        {MOUNT_WRITE, FOR_WORKSPACE, MOUNT_READ, FOR_TOOLCHAIN, PLAN_REDUNDANT},
        {MOUNT_WRITE, FOR_USER, MOUNT_WRITE, FOR_USER, PLAN_REDUNDANT},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct mount cover = view(cases[i].cover_kind, cases[i].cover_purpose, "/a");

        cr_expect_eq(plan_access(&cover, cases[i].kind, cases[i].purpose), cases[i].expected,
                     "case %zu", i);
    }
}

Test(plan, a_cover_from_another_place_shows_nothing_of_the_path)
{
    struct mount cover = view(MOUNT_WRITE, FOR_HOME, "/home/user");

    cover.source = (char *)"/state/home";
    cr_expect_eq(plan_access(&cover, MOUNT_READ, FOR_CONFIG), PLAN_WIDENS);
    cr_expect_eq(plan_access(NULL, MOUNT_READ, FOR_CONFIG), PLAN_WIDENS);
}

Test(plan, a_shifted_box_owns_only_what_it_could_not_otherwise_use)
{
    static const struct {
        const char *path;
        enum mount_kind kind;
        mode_t mode;
        bool expected;
    } cases[] = {
        {"/srv/data", MOUNT_READ, S_IFDIR | 0755, false},
        {"/srv/data", MOUNT_READ, S_IFDIR | 0700, true},
        {"/srv/data", MOUNT_WRITE, S_IFDIR | 0755, true},
        {"/root/tools", MOUNT_READ, S_IFDIR | 0755, true},
        {"/dev/fuse", MOUNT_WRITE, S_IFCHR | 0600, false},
    };
    const struct plan plan = {.home = "/root"};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct mount mount = view(cases[i].kind, FOR_USER, cases[i].path);

        cr_expect_eq(rootfs_needs_idmap(&plan, &mount, cases[i].mode), cases[i].expected,
                     "case %zu", i);
    }
}
